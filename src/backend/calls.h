/* calls.h: using an entry's connection, and deciding whether that may be tried again. */
#pragma once
#include "backend/pool_entry.h"

typedef struct {
    bool serving;    /* see Lease */
    bool repeatable; /* see Call */
    Cancel *cancel;
    bool (*attempt)(BackendSession *session, void *data, Failure *failure, GError **error);
    void *data;
} Work;

/* Attempts the work, and once more on a new connection where that is safe. A call that may have run is never
 * made again. The error is masked. */
bool work_run(const Work *work, PoolEntry *entry, GError **error);
