/* pool_entry.h: one backend, for one user or for everyone: starting its session, sharing that among calls,
 * and recording how it fares. pool.h has the table of them.
 *
 * Locks: `PoolCore.lock` guards the changing fields of every entry and connection, and a function that ends
 * in _locked needs it held. Nothing blocks under it, and neither a listener nor a Cancel's watch runs under
 * it.
 *
 * Invariants:
 *  1. An entry is stopped, starting or connected, never two at once. Callers who find it starting wait for
 *     that one start.
 *  2. A connection is held by its entry until it is retired, and by each call on it. A retired one is never
 *     handed out again. It is closed once nobody holds it, off the caller's thread since that takes a second.
 *  3. A connection and a start each hold a reference to their entry, so an entry is freed with neither.
 *  4. A user's process has one of the `max_user_processes` places before it takes a host's call, and until it
 *     is retired. One that has taken no such call holds no state, and ends with its last holder. */
#pragma once
#include "backend/session.h"
#include "backend/state.h"
#include "base/thread_pool.h"

typedef struct PoolEntry PoolEntry;

/* What the entries share, and their two ways back to the table. */
typedef struct {
    pthread_mutex_t lock;
    ThreadPool *threads;
    GrantCache *sign_ins;
    SoleHost *host; /* or NULL */
    Store *store;
    GStrv expose;    /* the setting */
    GQueue unclosed; /* of Connection: nobody holds them, but there was no thread to close them */
    /* With the lock held: whether a user's entry may have a process, for a host's call or else for a list. */
    bool (*admit_locked)(PoolEntry *entry, bool serving, GError **error);
    void (*announce)(PoolEntry *entry, BackendEvent event); /* without the lock */
} PoolCore;

typedef struct {
    PoolEntry *entry;
    BackendSession *session;
    int holders;
    bool served;    /* a host's call, so it may hold state */
    bool displaced; /* to make room for another user's */
} Connection;

struct PoolEntry {
    PoolCore *core;
    ServerSpec *spec;
    char *user;
    StderrTail *tail;
    Cancel removed; /* it has left the table */

    int refs;
    int callers;     /* hosts' calls that wait for its connection or hold it */
    int async_lists; /* under way */
    bool has_place;
    BackendState state; /* never BACKEND_STARTING */
    bool starting, retrying;
    pthread_cond_t started;
    guint starts;   /* that have ended */
    GError *error;  /* masked */
    gint64 seen_at; /* when `state` was last borne out; wall clock, since it is stored */
    Connection *connection;
    Era era;
    Deadline last_used, next_retry;
    _Atomic Deadline settles; /* see ToolList; as of its last listing */
    guint retries;
    bool refused[WANT_KINDS]; /* and noted in the store */
};

PoolEntry *pool_entry_new(PoolCore *core, const ServerSpec *spec, const char *user);
void pool_entry_unref(PoolEntry *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PoolEntry, pool_entry_unref)

bool pool_entry_is_users_command(const PoolEntry *self);
/* Lets go of the entry's connection, which closes when its last call has ended. */
void pool_entry_retire_locked(PoolEntry *self);
/* The same, and forgets how it has fared. */
void pool_entry_reset_locked(PoolEntry *self);

/* One use of a connection. Set `serving` for a host's call, and leave it false for a list. */
typedef struct {
    bool serving;
    Connection *connection;
    bool fresh; /* it had to wait for the start */
} Lease;

/* Holds the entry's connection, starting one if there is none. */
bool lease_take(Lease *self, PoolEntry *entry, Cancel *cancel, GError **error);
void lease_end(Lease *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lease, lease_end)

/* Records how a request ended (`error` is NULL if it was answered). True if that was a recovery. */
bool connection_report(Connection *self, const GError *error, Failure failure);
/* Closes the `unclosed` connections on this thread. */
void connections_close_leftovers(PoolCore *core);
