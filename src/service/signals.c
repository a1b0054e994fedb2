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
    Stop *self = data;
    sigset_t signals = stop_signals();
    for (int number; sigwait(&signals, &number) == 0 && atomic_load(&self->running);) {
        if (cancel_requested(&self->asked)) {
            cancel_request(&self->insisted);
        } else {
            atomic_store(&self->term, number == SIGTERM);
            cancel_request(&self->asked);
        }
    }
    return NULL;
}

bool stop_watch(Stop *self, GError **error) {
    *self = (Stop){.asked = CANCEL_INIT, .insisted = CANCEL_INIT, .running = true};
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    if (thread_start(&self->thread, take_signals, self, error))
        return true;
    atomic_store(&self->running, false);
    return false;
}

void stop_clear(Stop *self) {
    if (!atomic_exchange(&self->running, false))
        return;
    pthread_kill(self->thread, SIGINT);
    pthread_join(self->thread, NULL);
}

Deadline stop_deadline(Stop *self, double drain_seconds) {
    return deadline_in(atomic_load(&self->term) ? drain_seconds : MIN(drain_seconds, BRIEF_SECONDS));
}
