/* signals.h: TERM, INT and HUP as Cancels.
 *
 * The signals are blocked in every thread and taken by one, so no call anywhere is interrupted. Start it
 * before any other thread. Whoever starts a child process resets the child's signal mask. */
#pragma once
#include "base/cancel.h"

typedef struct {
    Cancel asked;     /* by the first signal, or by whoever else wants the process to end */
    Cancel insisted;  /* by a signal that came after that */
    atomic_bool term; /* the first was TERM, which allows time to drain */
    pthread_t thread;
    atomic_bool running;
} Stop;

/* Declare it `g_auto(Stop) stop = {0}`. */
bool stop_watch(Stop *self, GError **error);
void stop_clear(Stop *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stop, stop_clear)

/* Until when calls in flight may run on, once `asked` has been requested. */
Deadline stop_deadline(Stop *self, double drain_seconds);
