#include "base/cancel.h"

void cancel_request(Cancel *self) {
    LOCK(&self->lock);
    if (atomic_exchange(&self->requested, true))
        return;
    for (CancelWatch *watch = self->watches; watch; watch = watch->next)
        watch->wake(watch->data);
}

bool cancel_requested(Cancel *self) {
    return self && atomic_load(&self->requested);
}

void cancel_watch(Cancel *self, CancelWatch *watch, void (*wake)(void *data), void *data) {
    *watch = (CancelWatch){.cancel = self, .wake = wake, .data = data};
    if (!self)
        return;
    LOCK(&self->lock);
    watch->next = self->watches;
    self->watches = watch;
    if (atomic_load(&self->requested))
        wake(data);
}

static void cancel_child(void *child) {
    cancel_request(child);
}

void cancel_chain(Cancel *self, CancelWatch *watch, Cancel *child) {
    cancel_watch(self, watch, cancel_child, child);
}

void cancel_unwatch(CancelWatch *watch) {
    Cancel *self = g_steal_pointer(&watch->cancel);
    if (!self)
        return;
    LOCK(&self->lock);
    CancelWatch **link = &self->watches;
    while (*link != watch)
        link = &(*link)->next;
    *link = watch->next;
}

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t woken;
} Sleeper;

static void wake_sleeper(void *data) {
    Sleeper *sleeper = data;
    LOCK(&sleeper->lock);
    pthread_cond_signal(&sleeper->woken);
}

bool cancel_sleep(Cancel *self, Deadline deadline) {
    Sleeper sleeper = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    CancelWatch watch;
    cancel_watch(self, &watch, wake_sleeper, &sleeper);
    pthread_mutex_lock(&sleeper.lock);
    while (!cancel_requested(self) && cond_wait_until(&sleeper.woken, &sleeper.lock, deadline))
        continue;
    pthread_mutex_unlock(&sleeper.lock);
    cancel_unwatch(&watch);
    pthread_cond_destroy(&sleeper.woken);
    pthread_mutex_destroy(&sleeper.lock);
    return !cancel_requested(self);
}
