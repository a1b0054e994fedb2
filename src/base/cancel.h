/* cancel.h: one thread asks blocking work in others to stop. GCancellable would do, but for its locks,
 * which ThreadSanitizer cannot see.
 *
 * Ownership: a Cancel lives in its owner's struct or stack frame, and outlives its watches.
 * Threads:   any. Where work takes a `Cancel *`, NULL means that it cannot be cancelled. */
#pragma once
#include "base/sync.h"

typedef struct Cancel Cancel;

typedef struct CancelWatch {
    Cancel *cancel;
    void (*wake)(void *data);
    void *data;
    struct CancelWatch *next;
} CancelWatch;

struct Cancel {
    atomic_bool requested;
    pthread_mutex_t lock;
    CancelWatch *watches;
};
#define CANCEL_INIT ((Cancel){.lock = PTHREAD_MUTEX_INITIALIZER})

void cancel_request(Cancel *self);
bool cancel_requested(Cancel *self);
/* Sleeps until the deadline. False if it was cancelled first. */
bool cancel_sleep(Cancel *self, Deadline deadline);

/* Has `wake` called once, on the cancelling thread, or here and now if that has already happened. It runs
 * under the Cancel's lock, so neither watch nor unwatch while holding a lock that `wake` takes. After
 * cancel_unwatch it is not running and will not run. Declare the watch `g_auto(CancelWatch) w = {0}`. */
void cancel_watch(Cancel *self, CancelWatch *watch, void (*wake)(void *data), void *data);
/* A watch that passes cancellation on to `child`. */
void cancel_chain(Cancel *self, CancelWatch *watch, Cancel *child);
void cancel_unwatch(CancelWatch *watch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CancelWatch, cancel_unwatch)
