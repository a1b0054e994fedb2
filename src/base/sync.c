#include "base/sync.h"

#include <time.h>

Deadline deadline_in(double seconds) {
    return g_get_monotonic_time() + (gint64)(seconds * G_USEC_PER_SEC);
}

bool deadline_passed(Deadline deadline) {
    return g_get_monotonic_time() >= deadline;
}

int deadline_millis_left(Deadline deadline) {
    gint64 left = deadline - g_get_monotonic_time();
    return left <= 0 ? 0 : (int)MIN(left / 1000 + 1, G_MAXINT);
}

pthread_mutex_t *lock_take(pthread_mutex_t *mutex) {
    /* A mutex of zeros is ready on Linux, but on macOS it is invalid, and would guard nothing. */
    int code = pthread_mutex_lock(mutex);
    g_assert(code == 0);
    return mutex;
}

void lock_release(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

static struct timespec as_timespec(gint64 micros) {
    return (struct timespec){.tv_sec = micros / G_USEC_PER_SEC, .tv_nsec = micros % G_USEC_PER_SEC * 1000};
}

bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, Deadline deadline) {
    if (deadline == NO_DEADLINE) {
        pthread_cond_wait(cond, mutex);
        return true;
    }
    if (deadline_passed(deadline))
        return false;
#ifdef HAVE_COND_CLOCKWAIT
    /* On Linux, a wait by the wall clock would oversleep whenever that is set back. */
    struct timespec until = as_timespec(deadline);
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until);
#else
    /* macOS turns this back into an interval at once. */
    struct timespec until = as_timespec(g_get_real_time() + (deadline - g_get_monotonic_time()));
    pthread_cond_timedwait(cond, mutex, &until);
#endif
    return !deadline_passed(deadline);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *data, GError **error) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_t detached;
    if (!thread)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int code = pthread_create(thread ? thread : &detached, &attributes, run, data);
    pthread_attr_destroy(&attributes);
    return code == 0 || fail(error, SB_ERROR_LIMIT, "cannot start a thread: %s", g_strerror(code));
}

void ref_take(RefCount *count) {
    atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

bool ref_drop(RefCount *count) {
    return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}
