/* thread_pool.h: a queue of jobs, run by threads that exist only while there is work. GThreadPool would do,
 * but for its locks, which ThreadSanitizer cannot see.
 *
 * Threads: any. A job may push jobs, and whoever pushes may hold locks that jobs take. A job never waits for
 *          or frees its own pool. */
#pragma once
#include "base/sync.h"

typedef struct ThreadPool ThreadPool;
typedef void (*JobFunc)(void *job);

/* Every job starts at once, so jobs may wait for each other. */
#define UNLIMITED_THREADS G_MAXUINT

ThreadPool *thread_pool_new(guint max_threads);
ThreadPool *thread_pool_new_lasting(guint max_threads); /* its threads stay, however long they are idle */
/* Waits until every job has run and every thread has ended. */
void thread_pool_free(ThreadPool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ThreadPool, thread_pool_free)

/* False (SB_ERROR_LIMIT) if the system has no thread for it. The job is then still the caller's. */
bool thread_pool_push(ThreadPool *self, JobFunc run, void *job, GError **error) G_GNUC_WARN_UNUSED_RESULT;
/* The same, ahead of the jobs that wait. */
bool thread_pool_push_urgent(ThreadPool *self, JobFunc run, void *job,
                             GError **error) G_GNUC_WARN_UNUSED_RESULT;
/* Until no job is left, those that jobs pushed included. False at the deadline; with 0 it only looks. */
bool thread_pool_wait(ThreadPool *self, Deadline deadline);
