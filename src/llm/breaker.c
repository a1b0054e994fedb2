#include "llm/breaker.h"

#include "base/backoff.h"

#define PAUSES ((Backoff){20, 300})

bool breaker_admits(Breaker *self, gint64 now, Deadline deadline) {
    LOCK(&self->lock);
    if (self->failures < BREAKER_FAILURES)
        return true;
    if (now < self->skip_until)
        return false;
    /* A time and not a flag, since a trial that is cancelled records nothing. */
    self->skip_until = deadline;
    return true;
}

double breaker_record(Breaker *self, gint64 now, bool failed) {
    LOCK(&self->lock);
    self->failures = failed ? self->failures + 1 : 0;
    if (self->failures < BREAKER_FAILURES)
        return 0;
    double seconds = backoff_seconds(PAUSES, self->failures - BREAKER_FAILURES);
    self->skip_until = now + (gint64)(seconds * G_USEC_PER_SEC);
    return seconds;
}
