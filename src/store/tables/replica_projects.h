/* replica_projects.h: replicas are one project, though each may keep the config at another path.
 *
 * Threads: any. */
#pragma once
#include "base/hash.h"
#include "store/store.h"

/* `project` is the hash of a config's path, and `servers` that of its servers. If replicas have run with that
 * path, or else with those servers, `project` becomes theirs. A replica also leaves both for others to find.
 * On SQLite, which has no replicas, it does nothing. */
bool replica_project_join(Store *store, char project[HASH_SIZE], const char *servers, bool is_replica,
                          GError **error);
