#include "base/thread_pool.h"

struct ThreadPool {
    void (*run)(void *job, void *data);
    void *data;
    guint max_threads;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t idle;
    GPtrArray *urgent, *ordinary; /* a stack, and a queue from `next` on */
    guint next;
    guint threads;
    /* Each thread that leaves joins the one that left before it, so only the last is left to
     * thread_pool_free. */
    pthread_t departed;
    bool any_departed;
};

ThreadPool *thread_pool_new(guint max_threads, void (*run)(void *job, void *data), void *data) {
    ThreadPool *self = g_new(ThreadPool, 1);
    *self = (ThreadPool){.run = run,
                         .data = data,
                         .max_threads = max_threads,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .idle = PTHREAD_COND_INITIALIZER,
                         .urgent = g_ptr_array_new(),
                         .ordinary = g_ptr_array_new()};
    return self;
}

static void *take_job(ThreadPool *self) {
    if (self->urgent->len)
        return g_ptr_array_steal_index(self->urgent, self->urgent->len - 1);
    if (!self->ordinary->len)
        return NULL;
    void *job = self->ordinary->pdata[self->next++];
    if (2 * self->next >= self->ordinary->len) {
        g_ptr_array_remove_range(self->ordinary, 0, self->next);
        self->next = 0;
    }
    return job;
}

static void *work(void *data) {
    ThreadPool *self = data;
    pthread_mutex_lock(&self->lock);
    for (void *job; (job = take_job(self));) {
        pthread_mutex_unlock(&self->lock);
        self->run(job, self->data);
        pthread_mutex_lock(&self->lock);
    }
    bool must_join = self->any_departed;
    pthread_t earlier = self->departed;
    self->departed = pthread_self();
    self->any_departed = true;
    self->threads--;
    pthread_cond_broadcast(&self->idle);
    pthread_mutex_unlock(&self->lock);
    if (must_join)
        pthread_join(earlier, NULL);
    return NULL;
}

void thread_pool_push(ThreadPool *self, void *job, bool urgent) {
    LOCK(&self->lock);
    g_ptr_array_add(urgent ? self->urgent : self->ordinary, job);
    if (self->threads == self->max_threads)
        return;
    pthread_t thread;
    g_autoptr(GError) error = NULL;
    if (thread_start(&thread, work, self, &error))
        self->threads++;
    else if (!self->threads)
        g_error("indexing: %s", error->message); /* as fatal as running out of memory */
}

bool thread_pool_is_idle(ThreadPool *self) {
    LOCK(&self->lock);
    return !self->threads;
}

void thread_pool_free(ThreadPool *self) {
    pthread_mutex_lock(&self->lock);
    while (self->threads)
        pthread_cond_wait(&self->idle, &self->lock);
    pthread_mutex_unlock(&self->lock);
    if (self->any_departed)
        pthread_join(self->departed, NULL);
    g_ptr_array_unref(self->urgent);
    g_ptr_array_unref(self->ordinary);
    g_free(self);
}
