/* sync.h: deadlines, locks, threads and reference counts, in forms that ThreadSanitizer can see. */
#pragma once
#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* A moment on the monotonic clock, in microseconds. */
typedef gint64 Deadline;
#define NO_DEADLINE G_MAXINT64

Deadline deadline_in(double seconds);
bool deadline_passed(Deadline deadline);
/* For poll() and the like: 0 once passed, and never more than INT_MAX. */
int deadline_millis_left(Deadline deadline);

/* Holds `mutex` until the end of the enclosing block. */
#define LOCK(mutex) HELD_MUTEX G_PASTE(held_, __LINE__) = lock_take(mutex)
#define HELD_MUTEX __attribute__((cleanup(lock_release), unused)) MutexPointer
typedef pthread_mutex_t *MutexPointer;
pthread_mutex_t *lock_take(pthread_mutex_t *mutex);
void lock_release(pthread_mutex_t **mutex);

/* Waits once on a condition with default attributes. It may wake early, so call it in a loop. False once
 * the deadline has passed. */
bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, Deadline deadline);

/* Starts a thread with a 1 MB stack. With a NULL `thread` it is detached. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *data, GError **error);

typedef atomic_int RefCount; /* set to 1 on creation */
void ref_take(RefCount *count);
/* True when that was the last reference. */
bool ref_drop(RefCount *count);
