#include "base/cancel.h"

void cancel_mark(Cancel *self) {
    atomic_store(&self->requested, true);
}

void cancel_request(Cancel *self) {
    pthread_mutex_lock(&self->lock);
    cancel_mark(self);
    for (CancelWatch *watch; (watch = self->watches);) {
        g_assert(watch->state == WATCH_WAITING);
        self->watches = watch->next;
        watch->state = WATCH_RUNNING;
        pthread_mutex_unlock(&self->lock);
        watch->wake(watch->data); /* cancel_unwatch waits for this, so `watch` and `self` outlive it */
        pthread_mutex_lock(&self->lock);
        watch->state = WATCH_DONE;
        pthread_cond_broadcast(&self->woken);
    }
    pthread_mutex_unlock(&self->lock);
}

bool cancel_requested(Cancel *self) {
    return self && atomic_load(&self->requested);
}

void cancel_watch(Cancel *self, CancelWatch *watch, void (*wake)(void *data), void *data) {
    *watch = (CancelWatch){.cancel = self, .wake = wake, .data = data};
    if (!self)
        return;
    {
        LOCK(&self->lock);
        if (!atomic_load(&self->requested)) {
            watch->next = self->watches;
            self->watches = watch;
            return;
        }
    }
    watch->state = WATCH_DONE;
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
    while (watch->state == WATCH_RUNNING)
        pthread_cond_wait(&self->woken, &self->lock);
    if (watch->state == WATCH_DONE)
        return;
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
