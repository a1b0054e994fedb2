/* watch.c: the table of stamps is the truth, and the engine only says when to read it again. So a lost
 * notification or an outage can delay a change, but never hide it.
 *
 * One thread and one connection read the stamps for all of a Store's watches. That thread only marks topics
 * as pending. Each watch's callback runs as a job of its own, so a slow one delays nobody else.
 *
 * Invariant: a watch has at most one job, and has none only if nothing is pending for it or no thread could
 * be had. The reading thread then tries again. */
#include "store/watch.h"

#include "base/latch.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "store/files.h"
#include "store/private.h"

#include <poll.h>

enum { RETRY_MS = 200 };

struct StoreWatcher {
    Store *store;
    DbPool *pool; /* of one connection, which stays subscribed */
    ThreadPool *callbacks;
    Latch stop;
    pthread_t thread;
    bool unavailable; /* the thread's own */

    pthread_mutex_t lock; /* guards what follows, and each watch's `pending` and `busy` */
    pthread_cond_t changed;
    GPtrArray *watches;
    GHashTable *stamps; /* topic -> gint64, as last read; NULL until the first watch */
    bool closing;
};

struct StoreWatch {
    StoreWatcher *watcher;
    StoreWatchFunc changed;
    void *data;
    GPtrArray *pending; /* of topics, each once */
    bool busy;          /* it has a job */
};

static GHashTable *stamps_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static GHashTable *read_stamps(DbPool *pool, GError **error) {
    g_autoptr(GHashTable) stamps = stamps_new();
    g_autoptr(Sql) sql = sql_begin(pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    g_autoptr(SqlRows) rows = sql_query(sql, "SELECT topic, stamp FROM store_topics");
    while (sql_next(rows)) {
        gint64 stamp = sql_int(rows, 1);
        g_hash_table_insert(stamps, g_strdup(sql_text(rows, 0)), g_memdup2(&stamp, sizeof stamp));
    }
    return sql_finish(sql, error) ? g_steal_pointer(&stamps) : NULL;
}

/* NULL ends the job. */
static char *take_topic(StoreWatch *watch) {
    LOCK(&watch->watcher->lock);
    g_assert(watch->busy);
    if (watch->pending->len)
        return g_ptr_array_steal_index(watch->pending, 0);
    watch->busy = false;
    pthread_cond_broadcast(&watch->watcher->changed);
    return NULL;
}

static void call_back(void *job) {
    StoreWatch *watch = job;
    for (char *topic; (topic = take_topic(watch)); g_free(topic))
        watch->changed(topic, watch->data);
}

/* False if some watch is left waiting for a thread. */
static bool start_jobs(StoreWatcher *self) {
    LOCK(&self->lock);
    for (guint i = 0; i < self->watches->len; i++) {
        StoreWatch *watch = self->watches->pdata[i];
        if (watch->busy || !watch->pending->len)
            continue;
        watch->busy = thread_pool_push(self->callbacks, call_back, watch, NULL);
        if (!watch->busy)
            return false;
    }
    return true;
}

static void mark_locked(StoreWatcher *self, const char *topic) {
    for (guint i = 0; i < self->watches->len; i++) {
        GPtrArray *pending = ((StoreWatch *)self->watches->pdata[i])->pending;
        if (!g_ptr_array_find_with_equal_func(pending, topic, g_str_equal, NULL))
            g_ptr_array_add(pending, g_strdup(topic));
    }
}

/* Takes `stamps`. */
static void mark_changes(StoreWatcher *self, GHashTable *stamps, bool recovered) {
    LOCK(&self->lock);
    g_autoptr(GHashTable) before = self->stamps;
    self->stamps = stamps;
    GHashTableIter iter;
    void *topic = NULL;
    void *stamp = NULL;
    for (g_hash_table_iter_init(&iter, stamps); g_hash_table_iter_next(&iter, &topic, &stamp);) {
        const void *old = g_hash_table_lookup(before, topic);
        if (!old || !g_int64_equal(old, stamp))
            mark_locked(self, topic);
    }
    /* A topic vanishes when the store is replaced. */
    for (g_hash_table_iter_init(&iter, before); g_hash_table_iter_next(&iter, &topic, NULL);)
        if (!g_hash_table_contains(stamps, topic))
            mark_locked(self, topic);
    if (recovered)
        mark_locked(self, STORE_TOPIC_RECOVERED);
}

/* Callbacks use the Store's own pool, which may meet an outage that ours misses, and refuses callers for a
 * while after one. So the store is only back once both reach it. */
static void look(StoreWatcher *self) {
    g_autoptr(GError) error = NULL;
    bool was_unavailable = self->unavailable;
    bool recovering = db_pool_take_outage(self->store->pool) || was_unavailable;
    GHashTable *stamps = read_stamps(self->pool, &error);
    if (stamps && recovering) {
        g_hash_table_unref(stamps);
        stamps = read_stamps(self->store->pool, &error);
    }
    self->unavailable = !stamps;
    if (!stamps && !was_unavailable)
        log_warn("%s", error->message);
    if (stamps && was_unavailable)
        log_info("the store is back");
    if (stamps)
        mark_changes(self, stamps, recovering);
}

static bool stopped_within(StoreWatcher *self, int timeout_ms) {
    return poll(&(struct pollfd){.fd = self->stop.fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static void await_change(StoreWatcher *self) {
    g_autoptr(Sql) sql = sql_begin(self->pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    DbConnection *connection = sql_connection(sql);
    if (connection)
        connection->engine->await_change(connection, self->stop.fd);
}

/* Most commands never watch, and so never pay for the connection. */
static bool await_first_watch(StoreWatcher *self) {
    LOCK(&self->lock);
    while (!self->stamps && !self->closing)
        pthread_cond_wait(&self->changed, &self->lock);
    return !self->closing;
}

/* At once, and not at the next write: what the old key signed must stop working. */
static void follow_key(Store *store) {
    g_autoptr(Sql) sql = store_read(store);
    store_follow_key(store, sql);
    g_autoptr(GError) error = NULL;
    if (!sql_finish(sql, &error) && g_error_matches(error, STORE_ERROR, STORE_ERROR_KEY))
        log_warn("%s", error->message);
}

static void follow_header(const char *topic, void *store) {
    if (g_str_equal(topic, STORE_TOPIC_KEY))
        follow_key(store);
    if (g_str_equal(topic, STORE_TOPIC_LOSSES) || g_str_equal(topic, STORE_TOPIC_RECOVERED))
        losses_log(store);
}

static void *run(void *data) {
    StoreWatcher *self = data;
    if (!await_first_watch(self))
        return NULL;
    /* A process that watches also writes in the background, where nobody is shown an error. */
    db_pool_log_failed_writes(self->store->pool);
    g_autoptr(StoreWatch) header = store_watch(self->store, follow_header, self->store);
    for (;;) {
        bool retrying = !start_jobs(self) || self->unavailable;
        if (!retrying)
            await_change(self);
        if (stopped_within(self, retrying ? RETRY_MS : 0))
            return NULL;
        look(self);
    }
}

static void watcher_free(StoreWatcher *self) {
    g_assert(self->watches->len == 0);
    thread_pool_free(self->callbacks);
    db_pool_free(self->pool);
    latch_clear(&self->stop);
    g_ptr_array_unref(self->watches);
    g_clear_pointer(&self->stamps, g_hash_table_unref);
    g_free(self);
}

StoreWatcher *store_watcher_start(Store *store, GError **error) {
    Latch stop;
    if (!latch_init(&stop)) {
        files_fail(error, "watch", store->location);
        return NULL;
    }
    StoreWatcher *self = g_new(StoreWatcher, 1);
    *self = (StoreWatcher){.store = store,
                           .pool = db_pool_new(store->engine, store->address, 1),
                           .callbacks = thread_pool_new(UNLIMITED_THREADS),
                           .stop = stop,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .watches = g_ptr_array_new()};
    if (!thread_start(&self->thread, run, self, error))
        g_clear_pointer(&self, watcher_free);
    return self;
}

void store_watcher_stop(StoreWatcher *self) {
    {
        LOCK(&self->lock);
        self->closing = true;
        pthread_cond_broadcast(&self->changed);
    }
    latch_open(&self->stop);
    pthread_join(self->thread, NULL);
    watcher_free(self);
}

/* Whether the stamps have been read before. If so, all that changed since then will reach `watch` too. */
static bool subscribe(StoreWatcher *self, StoreWatch *watch) {
    LOCK(&self->lock);
    g_ptr_array_add(self->watches, watch);
    return self->stamps != NULL;
}

StoreWatch *store_watch(Store *store, StoreWatchFunc changed, void *data) {
    StoreWatcher *watcher = store->watcher;
    StoreWatch *self = g_new(StoreWatch, 1);
    *self = (StoreWatch){watcher, changed, data, .pending = g_ptr_array_new_with_free_func(g_free)};
    if (subscribe(watcher, self))
        return self;
    g_autoptr(GHashTable) stamps = read_stamps(store->pool, NULL);
    LOCK(&watcher->lock);
    if (!watcher->stamps) /* with none, every topic will count as changed */
        watcher->stamps = stamps ? g_steal_pointer(&stamps) : stamps_new();
    pthread_cond_broadcast(&watcher->changed);
    return self;
}

void store_watch_stop(StoreWatch *self) {
    StoreWatcher *watcher = self->watcher;
    LOCK(&watcher->lock);
    g_ptr_array_remove(watcher->watches, self);
    g_ptr_array_set_size(self->pending, 0);
    while (self->busy)
        pthread_cond_wait(&watcher->changed, &watcher->lock);
    g_ptr_array_unref(self->pending);
    g_free(self);
}
