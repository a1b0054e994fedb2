/* thread_pool.h: a queue of jobs, and up to a number of threads that exist only while it has any.
 *
 * Threads: any. A job may push jobs, and the caller may hold locks that jobs take. */
#pragma once
#include "base/sync.h"

typedef struct ThreadPool ThreadPool;

ThreadPool *thread_pool_new(guint max_threads, void (*run)(void *job, void *data), void *data);
/* Waits until every job has run. */
void thread_pool_free(ThreadPool *self);

/* An urgent job goes before those that wait. */
void thread_pool_push(ThreadPool *self, void *job, bool urgent);
bool thread_pool_is_idle(ThreadPool *self);
