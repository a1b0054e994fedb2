#include "backend/start_limiter.h"

#define PERMIT_SECONDS 3

static void wake_all(void *data) {
    StartLimiter *self = data;
    LOCK(&self->lock);
    pthread_cond_broadcast(&self->freed);
}

bool start_permit_take(StartLimiter *self, StartPermit *permit, Cancel *cancel) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_all, self);
    LOCK(&self->lock);
    while (!cancel_requested(cancel)) {
        size_t first = 0;
        for (size_t i = 1; i < MAX_STARTS; i++)
            first = self->lapses[i] < self->lapses[first] ? i : first;
        if (deadline_passed(self->lapses[first])) {
            self->lapses[first] = deadline_in(PERMIT_SECONDS);
            *permit = (StartPermit){self, first, self->lapses[first]};
            return true;
        }
        cond_wait_until(&self->freed, &self->lock, self->lapses[first]);
    }
    return false;
}

void start_permit_end(StartPermit *permit) {
    StartLimiter *self = g_steal_pointer(&permit->limiter);
    if (!self)
        return;
    LOCK(&self->lock);
    if (self->lapses[permit->place] == permit->lapses)
        self->lapses[permit->place] = 0;
    pthread_cond_broadcast(&self->freed);
}
