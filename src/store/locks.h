/* locks.h: named locks, exclusive among all threads and processes of one store.
 *
 * A lock dies with its holder. On PostgreSQL it also dies with the connection, so use one to avoid
 * doing work twice, and a transaction to keep rows consistent. Locks are not reentrant.
 *
 * Threads: any; a lock may be released by another thread than took it. */
#pragma once
#include "base/cancel.h"
#include "store/store.h"

typedef struct StoreLock StoreLock;

/* Waits until `deadline` (monotonic microseconds; 0 tries once), then fails with STORE_ERROR_BUSY.
 * `name` is any text, such as "ingest:" and a definition hash. */
StoreLock *store_lock(Store *store, const char *name, gint64 deadline, GError **error);
/* Waits until it is cancelled, or for half a minute: a holder that is stopped must not hold the others up for
 * good. */
StoreLock *store_lock_patiently(Store *store, const char *name, Cancel *cancel, GError **error);
void store_unlock(StoreLock *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreLock, store_unlock)
