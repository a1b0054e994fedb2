/* pool.h: the inside of Backends, shared by the files that implement backends.h.
 *
 * Locks: `Backends.lock` guards every PoolEntry's changing fields and every SessionRef's counts. Nothing
 * blocks under it. `listener_lock` is taken only without it. A SessionRef's session is freed on a background
 * thread, since stopping a process takes time. */
#pragma once
#include "backend/backends.h"
#include "backend/session.h"
#include "backend/start_limiter.h"
#include "base/thread_pool.h"

typedef struct PoolEntry PoolEntry;

/* A session, for as long as its entry or any call holds it. */
typedef struct {
    PoolEntry *entry;
    BackendSession *session;
    int holders;
    bool served; /* a host's call, so it may hold state */
} SessionRef;

/* One backend, for one user or for everyone. */
struct PoolEntry {
    Backends *pool;
    ServerSpec *spec;
    char *user;
    StderrTail *tail;
    Cancel removed;

    int refs;
    BackendState state; /* never BACKEND_STARTING */
    bool starting, retrying;
    pthread_cond_t started;
    guint starts;  /* that have ended */
    GError *error; /* masked */
    SessionRef *connection;
    Era era;
    Deadline last_used, next_retry;
    guint retries;
};

struct Backends {
    Store *store;
    ThreadPool *threads;
    StartLimiter limiter;
    Cancel stopping;

    pthread_mutex_t lock;
    GHashTable *declared; /* an entry key without a user, to its ServerSpec */
    GHashTable *entries;  /* by key */
    int max_user_processes;
    double user_idle_seconds;
    bool sweeping;
    char *listen_url, *public_url; /* or NULL */

    pthread_mutex_t listener_lock;
    BackendListener listener;
    void *listener_data;
    GrantCache *grants;
};

/* pool.c. A reference to the entry, made if need be; fails for a backend that is undeclared or unusable. */
PoolEntry *pool_entry(Backends *self, const ServerSpec *spec, const char *user, GError **error);
/* With the lock held: the entry, borrowed, if there is one. */
PoolEntry *pool_find_locked(Backends *self, const ServerSpec *spec, const char *user);
/* With the lock held: whether one more user may have a process. */
bool pool_admits_process(Backends *self, GError **error);
void pool_announce(PoolEntry *entry, BackendEvent event);

/* pool_entry.c. Those ending in _locked need the lock held. */
PoolEntry *pool_entry_new(Backends *pool, const ServerSpec *spec, const char *user);
void pool_entry_unref_locked(PoolEntry *self);
void pool_entry_unref(PoolEntry *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PoolEntry, pool_entry_unref)
/* Lets go of the entry's connection, which closes when its last call has ended. */
void pool_entry_retire_locked(PoolEntry *self);
/* The same, and forgets how it has fared. */
void pool_entry_reset_locked(PoolEntry *self);
/* Holds the entry's connection, starting one if there is none. `fresh` is set if it had to wait for that. */
SessionRef *pool_entry_connect(PoolEntry *self, bool serving, Cancel *cancel, bool *fresh, GError **error);
void session_ref_release(SessionRef *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SessionRef, session_ref_release)
/* Records how a request on the connection ended (`error` is NULL if it was answered). True if that was a
 * recovery.
 */
bool session_ref_report(SessionRef *self, const GError *error, Failure failure);

/* calls.c. Runs `attempt` on the entry's connection, and once more on a new one where that is safe. */
typedef bool (*Attempt)(BackendSession *session, void *data, Failure *failure, GError **error);
typedef struct {
    bool serving;    /* for a host, rather than to list */
    bool repeatable; /* see Call */
    Cancel *cancel;
    Attempt attempt;
    void *data;
} Work;
bool pool_entry_run(PoolEntry *self, const Work *work, GError **error);
