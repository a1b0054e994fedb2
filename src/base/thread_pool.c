/* Invariant: while a job is queued, some thread of the pool will come for it. A push that cannot see to that
 * takes its job back, so running out of threads fails one job and strands none. */
#include "base/thread_pool.h"

/* Jobs come in bursts, and starting a thread costs more than many of them do. */
#define LINGER_SECONDS 0.5

typedef struct {
    JobFunc run;
    void *job;
} Job;

struct ThreadPool {
    guint max_threads;
    bool lasting;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t queued, settled;
    GQueue jobs;
    guint threads, busy; /* a thread that is not busy looks at the queue before it sleeps or leaves */
    bool closing;
    /* Each thread that leaves joins the one that left before it, so only the last is left to be joined. */
    pthread_t departed;
    bool any_departed;
};

ThreadPool *thread_pool_new(guint max_threads) {
    g_assert(max_threads > 0);
    ThreadPool *self = g_new(ThreadPool, 1);
    *self = (ThreadPool){.max_threads = max_threads,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .queued = PTHREAD_COND_INITIALIZER,
                         .settled = PTHREAD_COND_INITIALIZER};
    return self;
}

ThreadPool *thread_pool_new_lasting(guint max_threads) {
    ThreadPool *self = thread_pool_new(max_threads);
    self->lasting = true;
    return self;
}

static Job *await_job_locked(ThreadPool *self) {
    Deadline leave_at = self->lasting ? NO_DEADLINE : deadline_in(LINGER_SECONDS);
    while (!self->jobs.length && !self->closing && cond_wait_until(&self->queued, &self->lock, leave_at))
        continue;
    return g_queue_pop_head(&self->jobs);
}

static void *work(void *data) {
    ThreadPool *self = data;
    pthread_mutex_lock(&self->lock);
    for (Job *next; (next = await_job_locked(self)); g_free(next)) {
        self->busy++;
        pthread_mutex_unlock(&self->lock);
        next->run(next->job);
        pthread_mutex_lock(&self->lock);
        if (--self->busy == 0 && !self->jobs.length)
            pthread_cond_broadcast(&self->settled);
    }
    bool must_join = self->any_departed;
    pthread_t earlier = self->departed;
    self->departed = pthread_self();
    self->any_departed = true;
    self->threads--;
    pthread_cond_broadcast(&self->settled);
    pthread_mutex_unlock(&self->lock);
    if (must_join)
        pthread_join(earlier, NULL);
    return NULL;
}

static bool push(ThreadPool *self, Job job, bool urgent, GError **error) {
    LOCK(&self->lock);
    g_assert(self->busy <= self->threads && self->threads <= self->max_threads);
    if (self->jobs.length < self->threads - self->busy) {
        pthread_cond_signal(&self->queued);
    } else if (self->threads < self->max_threads) {
        /* The jobs of a limited pool expect to queue, so any one thread will do for them. */
        bool can_wait = self->threads && self->max_threads != UNLIMITED_THREADS;
        pthread_t thread;
        if (thread_start(&thread, work, self, can_wait ? NULL : error))
            self->threads++;
        else if (!can_wait)
            return false;
    }
    (urgent ? g_queue_push_head : g_queue_push_tail)(&self->jobs, g_memdup2(&job, sizeof job));
    return true;
}

bool thread_pool_push(ThreadPool *self, JobFunc run, void *job, GError **error) {
    return push(self, (Job){run, job}, false, error);
}

bool thread_pool_push_urgent(ThreadPool *self, JobFunc run, void *job, GError **error) {
    return push(self, (Job){run, job}, true, error);
}

bool thread_pool_wait(ThreadPool *self, Deadline deadline) {
    LOCK(&self->lock);
    while ((self->busy || self->jobs.length) && cond_wait_until(&self->settled, &self->lock, deadline))
        continue;
    return !self->busy && !self->jobs.length;
}

void thread_pool_free(ThreadPool *self) {
    pthread_mutex_lock(&self->lock);
    self->closing = true;
    pthread_cond_broadcast(&self->queued);
    while (self->threads)
        pthread_cond_wait(&self->settled, &self->lock);
    g_assert(!self->jobs.length);
    pthread_mutex_unlock(&self->lock);
    if (self->any_departed)
        pthread_join(self->departed, NULL);
    g_free(self);
}
