/* breaker.h: skips an LLM that keeps failing, so that it does not cost every search its whole timeout.
 *
 * Threads: any. */
#pragma once
#include "base/sync.h"

enum { BREAKER_FAILURES = 3 }; /* in a row */

typedef struct {
    pthread_mutex_t lock;
    guint failures;
    Deadline skip_until;
} Breaker;
#define BREAKER_INIT ((Breaker){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Whether to make a call, which will have ended by `deadline`. After a pause, one is let through as a trial.
 * Both times are on the monotonic clock. */
bool breaker_admits(Breaker *self, gint64 now, Deadline deadline);
/* Returns the seconds for which calls will now be skipped, or 0. */
double breaker_record(Breaker *self, gint64 now, bool failed);
