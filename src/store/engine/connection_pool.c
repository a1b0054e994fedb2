#include "store/engine/connection_pool.h"

#include "base/log.h"
#include "base/sync.h"

#define RETRY_AFTER (100 * G_TIME_SPAN_MILLISECOND)
#define LOCKED_AFTER_SECONDS 10 /* for less, another writer is merely at work */
#define WARN_AGAIN_SECONDS 300

struct DbPool {
    const Engine *engine;
    char *address;
    char *damage_marker;
    guint size;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    GQueue idle;
    guint taken;
    bool writing;
    char *outage; /* why the database is unavailable; NULL while it is not */
    gint64 retry_at;
    bool had_outage; /* since db_pool_take_outage */
    bool logs_writes;
    Deadline counts_as_locked; /* 0 unless writers have found it busy since the last commit */
    Deadline next_warning;     /* 0 unless a warning stands */
};

DbPool *db_pool_new(const Engine *engine, const char *address, guint size) {
    DbPool *self = g_new0(DbPool, 1);
    self->engine = engine;
    self->address = g_strdup(address);
    self->size = size;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

static void close_all(GQueue *connections) {
    for (DbConnection *connection; (connection = g_queue_pop_head(connections));)
        connection->engine->close(connection);
}

void db_pool_free(DbPool *self) {
    g_assert(self->taken == 0);
    close_all(&self->idle);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    g_free(self->outage);
    g_free(self->damage_marker);
    g_free(self->address);
    g_free(self);
}

void db_pool_set_damage_marker(DbPool *self, const char *path) {
    g_free(self->damage_marker);
    self->damage_marker = g_strdup(path);
}

/* With the lock held. */
static bool reserve(DbPool *self, bool writer, gint64 deadline, GError **error) {
    for (;;) {
        gint64 now = g_get_monotonic_time();
        if (self->outage && now < self->retry_at) {
            g_set_error_literal(error, STORE_ERROR, STORE_ERROR_UNAVAILABLE, self->outage);
            return false;
        }
        if (self->taken < self->size && !(writer && self->writing))
            break;
        if (now >= deadline) {
            g_set_error_literal(error, STORE_ERROR, STORE_ERROR_BUSY, "other work holds it");
            return false;
        }
        cond_wait_until(&self->changed, &self->lock, deadline);
    }
    self->taken++;
    self->writing |= writer;
    if (self->outage)
        self->retry_at = G_MAXINT64; /* until this caller has tried */
    return true;
}

/* NULL ends an outage. Idle connections are dropped, since they lead to the same server. */
static void set_outage(DbPool *self, const char *reason) {
    GQueue stale = G_QUEUE_INIT;
    pthread_mutex_lock(&self->lock);
    g_free(self->outage);
    self->outage = g_strdup(reason);
    self->retry_at = g_get_monotonic_time() + RETRY_AFTER;
    if (reason) {
        self->had_outage = true;
        stale = self->idle;
        g_queue_init(&self->idle);
    }
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    close_all(&stale);
}

bool db_pool_take_outage(DbPool *self) {
    LOCK(&self->lock);
    bool had_outage = self->had_outage;
    self->had_outage = false;
    return had_outage;
}

static DbConnection *connect_anew(DbPool *self, GError **error) {
    GError *failure = NULL;
    DbConnection *connection = self->engine->connect(self->address, &failure);
    bool unavailable = g_error_matches(failure, STORE_ERROR, STORE_ERROR_UNAVAILABLE);
    set_outage(self, unavailable ? failure->message : NULL);
    if (failure)
        g_propagate_error(error, failure);
    return connection;
}

DbConnection *db_pool_take(DbPool *self, bool writer, gint64 deadline, GError **error) {
    pthread_mutex_lock(&self->lock);
    bool reserved = reserve(self, writer, deadline, error);
    DbConnection *connection = reserved && !self->outage ? g_queue_pop_head(&self->idle) : NULL;
    pthread_mutex_unlock(&self->lock);
    if (!reserved)
        return NULL;

    if (connection && self->engine->is_usable(connection))
        return connection;
    g_clear_pointer(&connection, self->engine->close);
    connection = connect_anew(self, error);
    if (!connection) {
        if (writer)
            db_pool_end_turn(self);
        db_pool_put(self, NULL, false);
    }
    return connection;
}

void db_pool_end_turn(DbPool *self) {
    pthread_mutex_lock(&self->lock);
    self->writing = false;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void db_pool_put(DbPool *self, DbConnection *connection, bool reusable) {
    pthread_mutex_lock(&self->lock);
    if (reusable && !self->outage)
        g_queue_push_head(&self->idle, g_steal_pointer(&connection));
    self->taken--;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (connection)
        self->engine->close(connection);
}

void db_pool_log_failed_writes(DbPool *self) {
    LOCK(&self->lock);
    self->logs_writes = true;
}

static bool deserves_warning(DbPool *self, const GError *failure) {
    LOCK(&self->lock);
    bool busy = g_error_matches(failure, STORE_ERROR, STORE_ERROR_BUSY);
    if (busy && !self->counts_as_locked)
        self->counts_as_locked = deadline_in(LOCKED_AFTER_SECONDS);
    bool lasting = busy ? deadline_passed(self->counts_as_locked)
                        : g_error_matches(failure, STORE_ERROR, STORE_ERROR_UNWRITABLE);
    if (!self->logs_writes || !lasting || !deadline_passed(self->next_warning))
        return false;
    self->next_warning = deadline_in(WARN_AGAIN_SECONDS);
    return true;
}

void db_pool_note_commit(DbPool *self, bool changed_rows) {
    pthread_mutex_lock(&self->lock);
    self->counts_as_locked = 0;
    /* A transaction that changes nothing commits even on a full disk. */
    bool recovered = changed_rows && self->next_warning;
    if (recovered)
        self->next_warning = 0;
    pthread_mutex_unlock(&self->lock);
    if (recovered)
        log_info("the store can be written again");
}

void db_pool_note_failure(DbPool *self, const GError *failure) {
    if (deserves_warning(self, failure))
        log_warn("the store cannot be written, so nothing new is kept: %s; run `switchboard doctor`",
                 failure->message);
    if (g_error_matches(failure, STORE_ERROR, STORE_ERROR_UNAVAILABLE))
        set_outage(self, failure->message);
    if (g_error_matches(failure, STORE_ERROR, STORE_ERROR_CORRUPT) && self->damage_marker)
        g_file_set_contents_full(self->damage_marker, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}
