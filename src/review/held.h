/* held.h: the versions of tools and of servers' instructions that wait for their owner, and approving them.
 *
 * Threads: any; calls block. */
#pragma once
#include "review/review.h"
#include "store/tables/audit_log.h"

typedef struct {
    char *definition, *user, *server_id; /* of its backend; `user` is NULL in everyone's listing */
    char *id;                            /* the tool's, or the server's alone for its instructions */
    char *name, *hash, *reason;
    char *body;        /* JSON */
    char *diff;        /* against the version last served, and not one that was itself held */
    GPtrArray *copies; /* of Held: in everyone's listing, the same version in users' own; or NULL */
} Held;

/* Of Held, for the backends of `catalog`. A tool whose definition is malformed cannot be approved, and is
 * left out. */
GPtrArray *held_list(Store *store, const Catalog *catalog, GError **error);
/* All of `versions` (of Held) or none, each with its audit record. A zeroed `actor` is a command. */
bool held_approve(Store *store, const GPtrArray *versions, AuditActor actor, GError **error);
