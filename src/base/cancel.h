/* cancel.h: one thread asks blocking work in others to stop. GCancellable would do, but for its locks,
 * which ThreadSanitizer cannot see.
 *
 * Ownership: a Cancel lives in its owner's struct or stack frame, and outlives its watches.
 * Threads:   any. Where work takes a `Cancel *`, NULL means that it cannot be cancelled. */
#pragma once
#include "base/sync.h"

typedef struct Cancel Cancel;

/* A watch is WAITING, then RUNNING, then DONE, and never goes back. It is in its Cancel's list exactly while
 * it is WAITING. */
typedef struct CancelWatch {
    enum { WATCH_WAITING, WATCH_RUNNING, WATCH_DONE } state;
    Cancel *cancel;
    void (*wake)(void *data);
    void *data;
    struct CancelWatch *next;
} CancelWatch;

struct Cancel {
    atomic_bool requested;
    pthread_mutex_t lock; /* of the list and its watches' states; nothing else is taken under it */
    pthread_cond_t woken;
    CancelWatch *watches;
};
#define CANCEL_INIT ((Cancel){.lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER})

void cancel_request(Cancel *self);
/* The same, but wakes nobody until a cancel_request follows: for whoever holds a lock that a watch takes. */
void cancel_mark(Cancel *self);
bool cancel_requested(Cancel *self);
/* Sleeps until the deadline. False if it was cancelled first. */
bool cancel_sleep(Cancel *self, Deadline deadline);

/* Has `wake` called once, on the cancelling thread, or here and now if that has already happened. It runs
 * under no lock of the Cancel's, so it may use that. cancel_unwatch waits for it: neither watch nor unwatch
 * while holding a lock that `wake` takes. Declare the watch `g_auto(CancelWatch) w = {0}`. */
void cancel_watch(Cancel *self, CancelWatch *watch, void (*wake)(void *data), void *data);
/* A watch that passes cancellation on to `child`. */
void cancel_chain(Cancel *self, CancelWatch *watch, Cancel *child);
void cancel_unwatch(CancelWatch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CancelWatch, cancel_unwatch)
