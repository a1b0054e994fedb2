/* signals.h: TERM, INT and HUP as Cancels.
 *
 * The signals are blocked in every thread and taken by one, so no call anywhere is interrupted. Start it
 * before any other thread. Whoever starts a child process resets the child's signal mask. */
#pragma once
#include "base/cancel.h"

typedef struct {
    Cancel graceful;  /* by the first signal, or by whoever else wants the process to end */
    Cancel forced;    /* by a signal that came after that */
    atomic_bool term; /* the first was TERM, which allows time to drain */
    pthread_t thread;
    atomic_bool running;
} Signals;

/* Declare it `g_auto(Signals) stop = {0}`. */
bool signals_watch(Signals *self, GError **error);
void signals_clear(Signals *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Signals, signals_clear)

/* Until when calls in flight may run on, once `graceful` has been requested. */
Deadline signals_deadline(Signals *self, double drain_seconds);
