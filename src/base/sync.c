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
    pthread_mutex_lock(mutex);
    return mutex;
}

void lock_release(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}

bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, Deadline deadline) {
    if (deadline == NO_DEADLINE) {
        pthread_cond_wait(cond, mutex);
        return true;
    }
    if (deadline_passed(deadline))
        return false;
    /* Not pthread_cond_timedwait, whose wall clock would make us oversleep whenever it is set back. */
    struct timespec until = {.tv_sec = deadline / G_USEC_PER_SEC,
                             .tv_nsec = deadline % G_USEC_PER_SEC * 1000};
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until);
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
