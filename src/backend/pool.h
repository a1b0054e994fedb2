/* pool.h: the table of entries inside Backends: which exist, whose they are, and when they go. It is for the
 * files that implement backends.h. The lock and the invariants are those of pool_entry.h, and:
 *  5. The table holds one reference to each of its entries. One that leaves is marked `removed` and retired
 *     under the lock, and never starts again.
 *  6. The upkeep thread runs before any entry exists, so there is always a thread to stop a process. */
#pragma once
#include "backend/backends.h"
#include "backend/pool_entry.h"
#include "backend/start_limiter.h"

struct Backends {
    PoolCore core; /* first, so that an entry leads here */
    Store *store;
    StartLimiter limiter;
    Cancel stopping;

    /* Guarded by the core's lock. */
    GHashTable *declared; /* an entry key without a user, to its ServerSpec */
    GHashTable *entries;  /* by key */
    int max_user_processes;
    double user_idle_seconds;
    bool has_upkeep;
    char *listen_url, *public_url; /* or NULL */

    pthread_mutex_t listener_lock; /* never taken with the core's */
    BackendListener listener;
    void *listener_data;
};

Backends *pool_of(const PoolEntry *entry);
/* A reference to the entry, made if need be; fails for a backend that is undeclared or unusable. */
PoolEntry *pool_get(Backends *self, const ServerSpec *spec, const char *user, GError **error);
/* The entry, borrowed, if there is one. */
PoolEntry *pool_find_locked(Backends *self, const ServerSpec *spec, const char *user);
