/* switch.h: switching a backend off and on. It edits the server's entry where that is kept, in the store or
 * in the config file, so the entry stays the one place that says whether it is on.
 *
 * Threads: any; calls block. */
#pragma once
#include "ingest/status.h"

typedef struct {
    bool changed; /* false if it was so already */
    char *path;   /* of the file that was edited, or NULL; the caller frees it */
} Switched;

/* `query` names one owner and one id. The server that has the name here comes first, and another project's
 * will do if it is the only one. A zeroed `actor` is a command. */
bool ingest_switch(Ingest *self, const StatusQuery *query, bool on, AuditActor actor, Switched *outcome,
                   GError **error);
