/* pool.h: the inside of Backends, shared by the files that implement backends.h.
 *
 * Locks: `Backends.lock` guards every Slot's changing fields and every Link's counts. Nothing blocks under
 * it. `listener_lock` is taken only without it. A Link's session is freed on a background thread, since
 * stopping a process takes time. */
#pragma once
#include "backend/backends.h"
#include "backend/session.h"
#include "backend/start_limiter.h"
#include "base/tasks.h"

typedef struct Slot Slot;

/* A session, for as long as its slot or any call holds it. */
typedef struct {
    Slot *slot;
    Session *session;
    int holders;
    bool served; /* a host's call, so it may hold state */
} Link;

/* One backend, for one user or for everyone. */
struct Slot {
    Backends *pool;
    ServerSpec *spec;
    char *user;
    Tail *tail;
    Cancel removed;

    int refs;
    BackendState state; /* never BACKEND_STARTING */
    bool starting, retrying;
    pthread_cond_t started;
    guint starts;  /* that have ended */
    GError *error; /* masked */
    Link *link;
    Era era;
    Deadline last_used, next_retry;
    double retry_pause;
};

struct Backends {
    Store *store;
    Tasks tasks;
    Turns turns;
    Cancel stopping;

    pthread_mutex_t lock;
    GHashTable *declared; /* a slot key without a user, to its ServerSpec */
    GHashTable *slots;    /* by key */
    int max_user_processes;
    double user_idle_seconds;
    bool sweeping;
    char *listen_url, *public_url; /* or NULL */

    pthread_mutex_t listener_lock;
    BackendListener listener;
    void *listener_data;
    Keyring *keyring;
};

/* pool.c. A reference to the slot, made if need be; fails for a backend that is undeclared or unusable. */
Slot *pool_slot(Backends *self, const ServerSpec *spec, const char *user, GError **error);
/* With the lock held: the slot, borrowed, if there is one. */
Slot *pool_find_locked(Backends *self, const ServerSpec *spec, const char *user);
/* With the lock held: whether one more user may have a process. */
bool pool_admits_process(Backends *self, GError **error);
void pool_announce(Slot *slot, BackendEvent event);

/* slot.c. Those ending in _locked need the lock held. */
Slot *slot_new(Backends *pool, const ServerSpec *spec, const char *user);
void slot_unref_locked(Slot *self);
void slot_unref(Slot *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Slot, slot_unref)
/* Lets go of the slot's link, which closes when its last call has ended. */
void slot_retire_locked(Slot *self);
/* The same, and forgets how it has fared. */
void slot_reset_locked(Slot *self);
/* Holds the slot's link, starting one if there is none. `fresh` is set if it had to wait for that. */
Link *slot_connect(Slot *self, bool serving, Cancel *cancel, bool *fresh, GError **error);
void link_release(Link *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_release)
/* Records how a request on the link ended (`error` is NULL if it was answered). True if that was a recovery.
 */
bool link_report(Link *self, const GError *error, Failure failure);

/* calls.c. Runs `attempt` on the slot's link, and once more on a new one where that is safe. */
typedef bool (*Attempt)(Session *session, void *data, Failure *failure, GError **error);
typedef struct {
    bool serving;    /* for a host, rather than to list */
    bool repeatable; /* see Call */
    Cancel *cancel;
    Attempt attempt;
    void *data;
} Work;
bool slot_run(Slot *self, const Work *work, GError **error);
