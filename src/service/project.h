/* project.h: which project a process works for. Projects that share a store never see or learn from each
 * other's requests.
 *
 * A project is a config file, wherever it is used from. Two kinds of working folder split it further:
 * - one that has servers of its own (`mcp add --project`);
 * - its Git repository, or else the folder itself, if the config is the user's own: hosts start that in every
 *   project alike. The home folder, and those above it, are no project. */
#pragma once
#include "config/config.h"
#include "store/store.h"

/* Sets store_project, so call it before the store is shared. `serves_http` is true for `serve`. */
bool project_enter(Store *store, const Config *config, bool serves_http, GError **error);
