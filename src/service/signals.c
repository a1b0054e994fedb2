#include "service/signals.h"

#include <signal.h>

/* For a person's Ctrl-C, or a host that has closed our input and will not wait long. */
#define BRIEF_SECONDS 3

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    /* A blocked signal is kept even if it is ignored, which would undo `nohup`. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

static void *take_signals(void *data) {
    Signals *self = data;
    sigset_t signals = stop_signals();
    for (int number; sigwait(&signals, &number) == 0 && atomic_load(&self->running);) {
        if (cancel_requested(&self->graceful)) {
            cancel_request(&self->forced);
        } else {
            atomic_store(&self->term, number == SIGTERM);
            cancel_request(&self->graceful);
        }
    }
    return NULL;
}

bool signals_watch(Signals *self, GError **error) {
    *self = (Signals){.graceful = CANCEL_INIT, .forced = CANCEL_INIT, .running = true};
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (thread_start(&self->thread, take_signals, self, error))
        return true;
    atomic_store(&self->running, false);
    return false;
}

void signals_clear(Signals *self) {
    if (!atomic_exchange(&self->running, false))
        return;
    pthread_kill(self->thread, SIGINT);
    pthread_join(self->thread, NULL);
}

Deadline signals_deadline(Signals *self, double drain_seconds) {
    return deadline_in(atomic_load(&self->term) ? drain_seconds : MIN(drain_seconds, BRIEF_SECONDS));
}
