#include "backend/start_limiter.h"

#define TURN_SECONDS 3

static void wake_all(void *data) {
    Turns *self = data;
    LOCK(&self->lock);
    pthread_cond_broadcast(&self->freed);
}

bool turn_take(Turns *self, Turn *turn, Cancel *cancel) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_all, self);
    LOCK(&self->lock);
    while (!cancel_requested(cancel)) {
        size_t first = 0;
        for (size_t i = 1; i < TURNS; i++)
            first = self->lapses[i] < self->lapses[first] ? i : first;
        if (deadline_passed(self->lapses[first])) {
            self->lapses[first] = deadline_in(TURN_SECONDS);
            *turn = (Turn){self, first, self->lapses[first]};
            return true;
        }
        cond_wait_until(&self->freed, &self->lock, self->lapses[first]);
    }
    return false;
}

void turn_end(Turn *turn) {
    Turns *self = g_steal_pointer(&turn->turns);
    if (!self)
        return;
    LOCK(&self->lock);
    if (self->lapses[turn->place] == turn->lapses)
        self->lapses[turn->place] = 0;
    pthread_cond_broadcast(&self->freed);
}
