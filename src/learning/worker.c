#include "learning/worker.h"

#include "base/batch_queue.h"
#include "base/log.h"
#include "learning/labels.h"
#include "store/watch.h"

/* Events are written a tick after they happen, and labelled once the events that other replicas saw before
 * them must have been written too. */
#define TICK (250 * G_TIME_SPAN_MILLISECOND)
#define GRACE (3 * TICK)
#define MODEL_WAIT_SECONDS 0.025
enum { FAILURES_TO_WARN = 6 };
enum { TURN_WAIT_MS = 150 }; /* enough among writers that are working, and no more: an exit waits for it */

struct Worker {
    Store *store;
    Models *models;
    RerankerCache *cache;
    char *only;
    atomic_bool stopping;
    atomic_bool stale; /* the RerankerCache may be behind the store */

    pthread_mutex_t lock; /* of the next five; taken before the queue's */
    pthread_cond_t changed;
    bool started;
    BatchQueue *queue; /* NULL until started, or if there was no thread for it */
    gint64 last_time;
    bool loaded; /* an attempt to load the RerankerCache has ended */

    /* The queue's thread's own. */
    StoreWatch *watch;
    Deadline settle_at;
    guint failures; /* in a row */
};

Worker *worker_new(Store *store, Models *models, RerankerCache *cache, const char *only) {
    Worker *self = g_new(Worker, 1);
    *self = (Worker){.store = store,
                     .models = models,
                     .cache = cache,
                     .only = g_strdup(only),
                     .stale = true,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER};
    return self;
}

static void on_change(const char *topic, void *data) {
    Worker *self = data;
    if (g_str_equal(topic, LEARNING_TOPIC) || g_str_equal(topic, STORE_TOPIC_RECOVERED))
        atomic_store(&self->stale, true);
}

/* Stored times are the wall clock's, since replicas compare them. Waiting for one is not. */
static Deadline next_settling(Sql *sql) {
    gint64 due = learning_events_due(sql);
    gint64 wait = CLAMP(due - g_get_real_time(), -GRACE, LABEL_WINDOW) + GRACE;
    return due ? g_get_monotonic_time() + wait : NO_DEADLINE;
}

static void begin(Worker *self) {
    self->watch = store_watch(self->store, on_change, self);
    g_autoptr(Sql) sql = store_read(self->store);
    self->settle_at = next_settling(sql); /* what earlier processes have left */
}

static bool write_events(Worker *self, const QueueBatch *batch, GError **error) {
    /* Nobody may be left to label a last call, so an exit grants no grace. */
    gint64 grace = batch->last ? 0 : GRACE;
    if (!batch->count && !deadline_passed(self->settle_at - (GRACE - grace)))
        return true;
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    for (size_t i = 0; i < batch->count; i++)
        g_ptr_array_extend(events, batch->items[i], NULL, NULL);
    g_autoptr(Sql) sql = store_write_within(self->store, batch->last && self->failures ? 0 : TURN_WAIT_MS);
    learning_events_add(self->store, sql, events);
    learning_events_settle(sql, g_get_real_time() - grace);
    Deadline settle_at = next_settling(sql);
    if (!sql_finish(sql, error))
        return false;
    self->settle_at = settle_at;
    return true;
}

static bool is_loaded(Worker *self) {
    LOCK(&self->lock);
    return self->loaded;
}

static void set_loaded(Worker *self) {
    LOCK(&self->lock);
    self->loaded = true;
    pthread_cond_broadcast(&self->changed);
}

static bool refresh(Worker *self, GError **error) {
    if (atomic_load(&self->stopping) || !atomic_exchange(&self->stale, false))
        return true;
    const ModelSet *models = models_wait(self->models, deadline_in(MODEL_WAIT_SECONDS));
    bool done = models &&
                reranker_cache_refresh(self->cache, self->store, models, self->only, &self->stopping, error);
    if (!done)
        atomic_store(&self->stale, true);
    if (models || models_state(self->models, NULL) == MODELS_FAILED || models_downloading(self->models))
        set_loaded(self);
    return done || !models;
}

static Delivery deliver(const QueueBatch *batch, void *data, GError **error) {
    Worker *self = data;
    if (!self->watch)
        begin(self);
    g_autoptr(GError) failure = NULL;
    bool written = write_events(self, batch, error);
    refresh(self, &failure);
    /* A command that answers once is waiting for this, so it cannot be left to the next tick. */
    while (!is_loaded(self) && !atomic_load(&self->stopping))
        refresh(self, &failure);
    self->failures = written && !failure ? 0 : self->failures + 1;
    if (self->failures == FAILURES_TO_WARN)
        log_warn("learning is held up: %s", written ? failure->message : (*error)->message);
    return written ? BATCH_DELIVERED : store_error_is_passing(*error) ? BATCH_DEFERRED : BATCH_REFUSED;
}

void worker_start(Worker *self) {
    LOCK(&self->lock);
    if (self->started)
        return;
    self->started = true;
    Sink sink = {.name = "searches and calls to learn from",
                 .tick_seconds = (double)TICK / G_USEC_PER_SEC,
                 .max_items = MAX_QUEUED_SEARCHES_AND_CALLS,
                 .free_item = (GDestroyNotify)g_ptr_array_unref,
                 .deliver = deliver,
                 .data = self};
    g_autoptr(GError) error = NULL;
    self->queue = batch_queue_new(&sink, &error);
    if (self->queue)
        batch_queue_hurry(self->queue);
    else
        log_warn("nothing is learned: %s", error->message);
}

void worker_add(Worker *self, GPtrArray *events) {
    LOCK(&self->lock);
    if (!self->queue || !events->len) {
        g_ptr_array_unref(events);
        return;
    }
    /* Equal times mean one search. A clock that was set back is followed, or nothing would be due until it
     * had caught up. */
    gint64 now = g_get_real_time();
    self->last_time = now <= self->last_time && self->last_time - now < TICK ? self->last_time + 1 : now;
    for (guint i = 0; i < events->len; i++)
        ((LearningEvent *)events->pdata[i])->at = self->last_time;
    batch_queue_add(self->queue, events, events->len * LEARNING_EVENT_BYTES);
}

void worker_await(Worker *self, Deadline deadline) {
    LOCK(&self->lock);
    while (self->queue && !self->loaded && cond_wait_until(&self->changed, &self->lock, deadline))
        continue;
}

bool worker_finish(Worker *self, Deadline deadline) {
    atomic_store(&self->stopping, true);
    if (self->queue && !batch_queue_finish(self->queue, deadline))
        return false;
    g_clear_pointer(&self->watch, store_watch_stop);
    g_free(self->only);
    g_free(self);
    return true;
}
