/* watch.c: the table of stamps is the truth, and the engine only says when to read it again. So a lost
 * notification or an outage can delay a change, but never hide it. */
#include "store/watch.h"

#include "base/log.h"
#include "base/sync.h"
#include "store/private.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <unistd.h>

enum { RETRY_MS = 200 };

struct StoreWatch {
    DbPool *pool; /* of one connection, which stays subscribed */
    StoreWatchFunc changed;
    void *data;
    int stop_pipe[2];
    pthread_t thread;
    GHashTable *stamps; /* topic -> gint64, as last read */
    bool unavailable;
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

/* Takes `stamps`. */
static void report_changes(StoreWatch *self, GHashTable *stamps) {
    g_autoptr(GHashTable) before = self->stamps;
    self->stamps = stamps;
    GHashTableIter iter;
    void *topic = NULL;
    void *stamp = NULL;
    for (g_hash_table_iter_init(&iter, stamps); g_hash_table_iter_next(&iter, &topic, &stamp);) {
        const void *old = g_hash_table_lookup(before, topic);
        if (!old || !g_int64_equal(old, stamp))
            self->changed(topic, self->data);
    }
    /* A topic vanishes when the store is replaced. */
    for (g_hash_table_iter_init(&iter, before); g_hash_table_iter_next(&iter, &topic, NULL);)
        if (!g_hash_table_contains(stamps, topic))
            self->changed(topic, self->data);
}

static void look(StoreWatch *self) {
    g_autoptr(GError) error = NULL;
    GHashTable *stamps = read_stamps(self->pool, &error);
    bool was_unavailable = self->unavailable;
    self->unavailable = !stamps;
    if (!stamps) {
        if (!was_unavailable)
            log_warn("%s", error->message);
        return;
    }
    report_changes(self, stamps);
    if (was_unavailable) {
        log_info("the store is back");
        self->changed(STORE_TOPIC_RECOVERED, self->data);
    }
}

static bool stopped_within(StoreWatch *self, int timeout_ms) {
    return poll(&(struct pollfd){.fd = self->stop_pipe[0], .events = POLLIN}, 1, timeout_ms) > 0;
}

static void await_change(StoreWatch *self) {
    g_autoptr(Sql) sql = sql_begin(self->pool, TRANSACTION_READ, SQL_DEFAULT_WAIT_MS);
    DbConnection *connection = sql_connection(sql);
    if (connection)
        connection->engine->await_change(connection, self->stop_pipe[0]);
}

static void *run(void *data) {
    StoreWatch *self = data;
    for (;;) {
        if (!self->unavailable)
            await_change(self);
        if (stopped_within(self, self->unavailable ? RETRY_MS : 0))
            return NULL;
        look(self);
    }
}

StoreWatch *store_watch(Store *store, StoreWatchFunc changed, void *data) {
    StoreWatch *self = g_new0(StoreWatch, 1);
    self->pool = db_pool_new(store->engine, store->address, 1);
    self->changed = changed;
    self->data = data;
    self->stamps = read_stamps(store->pool, NULL);
    if (!self->stamps)
        self->stamps = stamps_new(); /* so every topic will count as changed */
    g_autoptr(GError) error = NULL;
    if (!g_unix_open_pipe(self->stop_pipe, FD_CLOEXEC, &error) ||
        !thread_start(&self->thread, run, self, &error))
        g_error("watching the store: %s", error->message); /* as fatal as running out of memory */
    return self;
}

void store_watch_stop(StoreWatch *self) {
    if (write(self->stop_pipe[1], "", 1) != 1)
        g_assert_not_reached();
    pthread_join(self->thread, NULL);
    close(self->stop_pipe[0]);
    close(self->stop_pipe[1]);
    g_hash_table_destroy(self->stamps);
    db_pool_free(self->pool);
    g_free(self);
}
