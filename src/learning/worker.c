#include "learning/worker.h"

#include "base/log.h"
#include "base/thread_pool.h"
#include "store/watch.h"

/* LearningEvents are written a tick after they happen, and labelled once the events that other replicas saw
 * before them must have been written too. */
#define TICK (250 * G_TIME_SPAN_MILLISECOND)
#define GRACE (3 * TICK)
#define PAUSE_AFTER_FAILURE (2 * TICK)
enum { FAILURES_TO_WARN = 3 };
enum { TURN_WAIT_MS = 150 }; /* enough among writers that are working, and no more: an exit waits for it */

struct Worker {
    Store *store;
    Models *models;
    RerankerCache *cache;
    char *only;
    ThreadPool *thread;
    atomic_bool started, stopping;

    pthread_mutex_t lock; /* of the next five */
    pthread_cond_t changed;
    GPtrArray *queue; /* of LearningEvent */
    gint64 last_time;
    bool stale;  /* the RerankerCache may be behind the store */
    bool loaded; /* an attempt to load it has ended */

    /* The thread's own. */
    GPtrArray *batch; /* taken from the queue, and not yet written */
    gint64 due;       /* see learning_events_due */
    guint failures;   /* in a row */
};

static GPtrArray *learning_events_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
}

Worker *worker_new(Store *store, Models *models, RerankerCache *cache, const char *only) {
    Worker *self = g_new(Worker, 1);
    *self = (Worker){.store = store,
                     .models = models,
                     .cache = cache,
                     .only = g_strdup(only),
                     .thread = thread_pool_new(1),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER,
                     .queue = learning_events_new(),
                     .stale = true,
                     .batch = learning_events_new()};
    return self;
}

static void set_flag(Worker *self, bool *flag) {
    LOCK(&self->lock);
    *flag = true;
    pthread_cond_broadcast(&self->changed);
}

static void on_change(const char *topic, void *data) {
    Worker *self = data;
    if (g_str_equal(topic, LEARNING_TOPIC) || g_str_equal(topic, STORE_TOPIC_RECOVERED))
        set_flag(self, &self->stale);
}

static bool settling_is_due(const Worker *self) {
    return self->due && self->due + GRACE <= g_get_real_time();
}

static bool write_acts(Worker *self, bool last, GError **error) {
    if (!self->batch->len && !settling_is_due(self) && !(last && self->due && self->due < g_get_real_time()))
        return true;
    g_autoptr(Sql) sql = store_write_within(self->store, last && self->failures ? 0 : TURN_WAIT_MS);
    learning_events_add(sql, self->batch);
    /* Nobody may be left to label a last call. */
    learning_events_settle(sql, g_get_real_time() - (last ? 0 : GRACE));
    gint64 due = learning_events_due(sql);
    g_autoptr(GError) failure = NULL;
    bool written = sql_finish(sql, &failure);
    if (!g_error_matches(failure, STORE_ERROR, STORE_ERROR_BUSY) &&
        !g_error_matches(failure, STORE_ERROR, STORE_ERROR_UNAVAILABLE))
        g_ptr_array_set_size(self->batch, 0);
    if (written)
        self->due = due;
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return written;
}

/* What earlier processes have left to settle. */
static void look_for_leftovers(Worker *self) {
    g_autoptr(Sql) sql = store_read(self->store);
    self->due = learning_events_due(sql);
}

/* Returns whether the RerankerCache wants refreshing. */
static bool take_work(Worker *self) {
    LOCK(&self->lock);
    if (!self->batch->len || atomic_load(&self->stopping)) {
        g_ptr_array_extend_and_steal(self->batch, self->queue);
        self->queue = learning_events_new();
    }
    bool stale = self->stale;
    self->stale = false;
    return stale;
}

static bool refresh(Worker *self, GError **error) {
    const ModelSet *models = models_wait(self->models, g_get_monotonic_time() + TICK / 10);
    bool done = models &&
                reranker_cache_refresh(self->cache, self->store, models, self->only, &self->stopping, error);
    if (!done)
        set_flag(self, &self->stale);
    if (models || models_state(self->models, NULL) == MODELS_FAILED || models_downloading(self->models))
        set_flag(self, &self->loaded);
    return done || !models;
}

/* Sleeps until there is work, and then for `pause`, in which more of it gathers. */
static void await_work(Worker *self, gint64 pause) {
    LOCK(&self->lock);
    while (!atomic_load(&self->stopping) && !self->queue->len && !self->batch->len && !self->stale &&
           !settling_is_due(self)) {
        gint64 left = self->due ? self->due + GRACE - g_get_real_time() : G_TIME_SPAN_HOUR;
        cond_wait_until(&self->changed, &self->lock, g_get_monotonic_time() + left);
    }
    Deadline end = g_get_monotonic_time() + (self->loaded ? pause : 0);
    while (!atomic_load(&self->stopping) && cond_wait_until(&self->changed, &self->lock, end))
        continue;
}

static void run(void *data) {
    Worker *self = data;
    g_autoptr(StoreWatch) watch = store_watch(self->store, on_change, self);
    look_for_leftovers(self);
    for (bool last = false; !last; await_work(self, self->failures ? PAUSE_AFTER_FAILURE : TICK)) {
        last = atomic_load(&self->stopping);
        bool stale = take_work(self);
        g_autoptr(GError) error = NULL;
        bool written = write_acts(self, last, &error);
        bool refreshed = !stale || last || refresh(self, written ? &error : NULL);
        self->failures = written && refreshed ? 0 : self->failures + 1;
        if (error && self->failures == FAILURES_TO_WARN)
            log_warn("learning is held up: %s", error->message);
    }
}

void worker_start(Worker *self) {
    g_autoptr(GError) error = NULL;
    if (atomic_exchange(&self->started, true) || thread_pool_push(self->thread, run, self, &error))
        return;
    log_warn("nothing is learned: %s", error->message);
    set_flag(self, &self->loaded);
}

void worker_add(Worker *self, GPtrArray *events) {
    LOCK(&self->lock);
    if (!events->len || self->queue->len + events->len > MAX_QUEUED_EVENTS)
        return;
    if (!self->queue->len)
        pthread_cond_broadcast(&self->changed);
    gint64 now = g_get_real_time();
    self->last_time = MAX(now, self->last_time + 1); /* equal times mean one search */
    while (events->len) {
        LearningEvent *event = g_ptr_array_steal_index(events, 0);
        event->at = self->last_time;
        g_ptr_array_add(self->queue, event);
    }
}

void worker_await(Worker *self, Deadline deadline) {
    LOCK(&self->lock);
    while (atomic_load(&self->started) && !self->loaded &&
           cond_wait_until(&self->changed, &self->lock, deadline))
        continue;
}

bool worker_finish(Worker *self, Deadline deadline) {
    atomic_store(&self->stopping, true);
    set_flag(self, &self->loaded);
    if (!thread_pool_wait(self->thread, deadline))
        return false;
    thread_pool_free(self->thread);
    g_ptr_array_unref(self->queue);
    g_ptr_array_unref(self->batch);
    g_free(self->only);
    g_free(self);
    return true;
}
