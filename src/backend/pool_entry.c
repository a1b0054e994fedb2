/* One entry's life: starting its session, sharing it among calls, and recording how it fares. */
#include "backend/handshake.h"
#include "backend/pool.h"
#include "base/log.h"

PoolEntry *pool_entry_new(Backends *pool, const ServerSpec *spec, const char *user) {
    PoolEntry *self = g_new(PoolEntry, 1);
    *self = (PoolEntry){pool,
                        spec_ref(spec),
                        g_strdup(user),
                        stderr_tail_new(),
                        CANCEL_INIT,
                        .refs = 1,
                        .started = PTHREAD_COND_INITIALIZER};
    return self;
}

void pool_entry_unref_locked(PoolEntry *self) {
    if (--self->refs)
        return;
    spec_unref(self->spec);
    stderr_tail_free(self->tail);
    g_clear_error(&self->error);
    g_free(self->user);
    g_free(self);
}

void pool_entry_unref(PoolEntry *self) {
    LOCK(&self->pool->lock);
    pool_entry_unref_locked(self);
}

static void close_session(void *data) {
    SessionRef *connection = data;
    session_free(connection->session);
    pool_entry_unref(connection->entry);
    g_free(connection);
}

static void session_ref_release_locked(SessionRef *self) {
    g_autoptr(GError) error = NULL;
    if (--self->holders == 0 && !thread_pool_push(self->entry->pool->threads, close_session, self, &error))
        log_warn("%s: left running until Switchboard ends: %s", self->entry->spec->id, error->message);
}

void pool_entry_retire_locked(PoolEntry *self) {
    g_clear_pointer(&self->connection, session_ref_release_locked);
    if (self->state == BACKEND_UP)
        self->state = BACKEND_IDLE;
}

void pool_entry_reset_locked(PoolEntry *self) {
    pool_entry_retire_locked(self);
    self->state = BACKEND_IDLE;
    g_clear_error(&self->error);
}

void session_ref_release(SessionRef *self) {
    PoolEntry *entry = self->entry;
    LOCK(&entry->pool->lock);
    entry->last_used = deadline_in(0);
    bool only_listed = entry->connection == self && self->holders == 2 && !self->served && entry->spec->argv;
    session_ref_release_locked(self);
    if (only_listed)
        pool_entry_retire_locked(entry);
}

static bool is_failing(BackendState state) {
    return state == BACKEND_DOWN || state == BACKEND_SIGN_IN;
}

/* NULL means that it works. True if listeners should hear of it. */
static bool set_outcome_locked(PoolEntry *self, const GError *error) {
    BackendState before = self->state;
    self->state = !error                                   ? BACKEND_UP
                  : error_is(error, SB_ERROR_UNAUTHORIZED) ? BACKEND_SIGN_IN
                                                           : BACKEND_DOWN;
    g_clear_error(&self->error);
    if (error) {
        self->error = g_error_copy(error);
        error_mask(self->error, self->spec);
    } else {
        self->retries = 0;
        self->next_retry = 0;
    }
    return before != self->state && (is_failing(before) || error);
}

bool session_ref_report(SessionRef *self, const GError *error, Failure failure) {
    PoolEntry *entry = self->entry;
    /* A 403 that asks for more rights concerns one tool, and the others still work. */
    bool signed_out = error_is(error, SB_ERROR_UNAUTHORIZED) && failure.http_status != 403;
    if (error && failure.scope == FAILURE_CALL && !signed_out)
        return false;
    bool over = error && failure.scope == FAILURE_SESSION;
    bool changed = false;
    pthread_mutex_lock(&entry->pool->lock);
    if (entry->connection == self) { /* else it is old news */
        /* One that only turned the session away is there. The next handshake shows how it fares. */
        if (!over || !failure.http_status)
            changed = set_outcome_locked(entry, error);
        if (over)
            pool_entry_retire_locked(entry);
    }
    pthread_mutex_unlock(&entry->pool->lock);
    if (changed)
        pool_announce(entry, BACKEND_STATE_CHANGED);
    return changed && !error;
}

static bool is_only_listed(SessionRef *connection) {
    LOCK(&connection->entry->pool->lock);
    return !connection->served && connection->entry->spec->argv;
}

/* Some commands say this on every start, so starting one again to list it would never end. */
static void on_tools_changed(void *data) {
    SessionRef *connection = data;
    if (!is_only_listed(connection))
        pool_announce(connection->entry, BACKEND_TOOLS_CHANGED);
}

static void on_closed(const GError *cause, void *data) {
    session_ref_report(data, cause, (Failure){.scope = FAILURE_SESSION});
}

/* On a thread of its own, so that a start outlasts a caller who stops waiting for it. */
static void start(void *data) {
    g_autoptr(PoolEntry) self = data;
    SessionRef *connection = g_new(SessionRef, 1);
    *connection = (SessionRef){self, .holders = 1};
    TransportSetup setup = {self->spec, self->user, self->pool->grants, self->tail, NULL};
    g_autoptr(GError) error = NULL;
    connection->session = handshake(&setup, &(SessionOwner){on_tools_changed, on_closed, connection},
                                    &self->era, &self->removed, &error);

    pthread_mutex_lock(&self->pool->lock);
    if (connection->session) {
        self->refs++;
        self->connection = connection;
        if (pending_calls_is_closed(connection->session->setup.pending))
            fail(&error, SB_ERROR_UNAVAILABLE, "it closed the connection right after the handshake");
        if (error || cancel_requested(&self->removed))
            pool_entry_retire_locked(self);
    } else {
        g_free(connection);
    }
    bool changed = !cancel_requested(&self->removed) && set_outcome_locked(self, error);
    self->starting = false;
    self->starts++;
    pthread_cond_broadcast(&self->started);
    pthread_mutex_unlock(&self->pool->lock);
    if (changed)
        pool_announce(self, BACKEND_STATE_CHANGED);
}

static bool begin_start_locked(PoolEntry *self, GError **error) {
    if (self->user && self->spec->argv && !pool_admits_process(self->pool, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!thread_pool_push(self->pool->threads, start, self, &cause))
        return fail(error, SB_ERROR_UNAVAILABLE, "%s", cause->message);
    self->refs++;
    self->starting = true;
    return true;
}

static void wake_calls(void *data) {
    PoolEntry *self = data;
    LOCK(&self->pool->lock);
    pthread_cond_broadcast(&self->started);
}

/* Whatever stopped the handshake, the call itself was never sent. */
static void report_failed_start(const PoolEntry *self, GError **error) {
    bool refused = error_is(self->error, SB_ERROR_UNAUTHORIZED) || error_is(self->error, SB_ERROR_FORBIDDEN);
    fail(error, refused ? (SbError)self->error->code : SB_ERROR_UNAVAILABLE, "%s", self->error->message);
}

SessionRef *pool_entry_connect(PoolEntry *self, bool serving, Cancel *cancel, bool *fresh, GError **error) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_calls, self);
    LOCK(&self->pool->lock);
    for (guint starts = self->starts; !self->connection; *fresh = true) {
        if (cancel_requested(cancel) || cancel_requested(&self->removed)) {
            fail(error, SB_ERROR_UNAVAILABLE,
                 cancel_requested(cancel) ? "cancelled" : "it has been removed or stopped");
            return NULL;
        }
        if (self->starts != starts && self->error) {
            report_failed_start(self, error);
            return NULL;
        }
        if (!self->starting && !begin_start_locked(self, error))
            return NULL;
        pthread_cond_wait(&self->started, &self->pool->lock);
    }
    self->connection->holders++;
    self->connection->served |= serving;
    return self->connection;
}
