#include "backend/pool_entry.h"

#include "backend/handshake.h"
#include "base/log.h"
#include "config/expose.h"
#include "config/secrets.h"

PoolEntry *pool_entry_new(PoolCore *core, const ServerSpec *spec, const char *user) {
    PoolEntry *self = g_new(PoolEntry, 1);
    *self = (PoolEntry){core,
                        spec_ref(spec),
                        g_strdup(user),
                        stderr_tail_new(),
                        CANCEL_INIT,
                        .refs = 1,
                        .started = PTHREAD_COND_INITIALIZER};
    return self;
}

void pool_entry_unref(PoolEntry *self) {
    LOCK(&self->core->lock);
    g_assert(self->refs > 0);
    if (--self->refs)
        return;
    g_assert(!self->connection && !self->starting && !self->callers);
    spec_unref(self->spec);
    stderr_tail_free(self->tail);
    g_clear_error(&self->error);
    g_free(self->user);
    g_free(self);
}

bool pool_entry_is_users_command(const PoolEntry *self) {
    return self->user && self->spec->argv;
}

static void close_session(void *data) {
    Connection *connection = data;
    g_assert(connection->holders == 0);
    if (connection->displaced)
        log_info("%s: stopped the idle process of user %s, to stay within max_user_processes",
                 connection->entry->spec->id, connection->entry->user);
    session_free(connection->session);
    pool_entry_unref(connection->entry);
    g_free(connection);
}

static Connection *take_leftover(PoolCore *core) {
    LOCK(&core->lock);
    return g_queue_pop_head(&core->unclosed);
}

void connections_close_leftovers(PoolCore *core) {
    for (Connection *connection; (connection = take_leftover(core));)
        close_session(connection);
}

static void release_locked(Connection *self) {
    PoolCore *core = self->entry->core;
    g_assert(self->holders > (self->entry->connection == self));
    if (--self->holders == 0 && !thread_pool_push(core->threads, close_session, self, NULL))
        g_queue_push_tail(&core->unclosed, self);
}

void pool_entry_retire_locked(PoolEntry *self) {
    if (self->connection)
        self->has_place = false;
    g_clear_pointer(&self->connection, release_locked);
    if (self->state == BACKEND_UP)
        self->state = BACKEND_IDLE;
}

void pool_entry_reset_locked(PoolEntry *self) {
    pool_entry_retire_locked(self);
    self->state = BACKEND_IDLE;
    self->seen_at = 0;
    g_clear_error(&self->error);
}

static bool is_failing(BackendState state) {
    return state == BACKEND_DOWN || state == BACKEND_SIGN_IN;
}

/* NULL means that it works. True if listeners should hear of it: also of a repeated failure, since another
 * process may have seen it work in between. */
static bool set_outcome_locked(PoolEntry *self, const GError *error) {
    BackendState before = self->state;
    self->seen_at = g_get_real_time();
    self->state = !error                                   ? BACKEND_UP
                  : error_is(error, SB_ERROR_UNAUTHORIZED) ? BACKEND_SIGN_IN
                                                           : BACKEND_DOWN;
    g_clear_error(&self->error);
    if (error) {
        self->error = g_error_copy(error);
        secrets_mask_error(self->spec, self->error);
    } else {
        self->retries = 0;
        self->next_retry = 0;
    }
    return is_failing(before) || error;
}

bool connection_report(Connection *self, const GError *error, Failure failure) {
    PoolEntry *entry = self->entry;
    /* A 403 that asks for more rights concerns one tool, and the others still work. */
    bool signed_out = error_is(error, SB_ERROR_UNAUTHORIZED) && failure.http_status != 403;
    if (error && failure.scope == FAILURE_CALL && !signed_out)
        return false;
    bool over = error && failure.scope == FAILURE_SESSION;
    bool changed = false;
    pthread_mutex_lock(&entry->core->lock);
    if (entry->connection == self) { /* else it is old news */
        /* One that only turned the session away is there. The next handshake shows how it fares. */
        if (!over || !failure.http_status)
            changed = set_outcome_locked(entry, error);
        if (over)
            pool_entry_retire_locked(entry);
    }
    pthread_mutex_unlock(&entry->core->lock);
    if (changed)
        entry->core->announce(entry, BACKEND_STATE_CHANGED);
    return changed && !error;
}

/* Whether it has no reason to run but a list that is being read. */
static bool is_only_listed_locked(const Connection *connection) {
    const PoolEntry *entry = connection->entry;
    return entry->spec->argv && !connection->served &&
           (entry->connection != connection || deadline_passed(connection->session->warm_up.lingers_until));
}

static bool is_only_listed(Connection *connection) {
    LOCK(&connection->entry->core->lock);
    return is_only_listed_locked(connection);
}

/* Some commands say this on every start, so starting one again to list it would never end. */
static void on_tools_changed(void *data) {
    Connection *connection = data;
    if (!is_only_listed(connection))
        connection->entry->core->announce(connection->entry, BACKEND_TOOLS_CHANGED);
}

static void on_closed(const GError *cause, void *data) {
    connection_report(data, cause, (Failure){.scope = FAILURE_SESSION});
}

typedef struct {
    PoolEntry *entry;
    Want want;
} Refusal;

static void note_refusal(void *data) {
    g_autofree Refusal *refusal = data;
    g_autoptr(PoolEntry) entry = refusal->entry;
    log_info("%s: it asked for %s, which it was not given", entry->spec->id, want_capability(refusal->want));
    wants_note(entry->core->store, entry->spec, refusal->want);
}

static void on_refused(Want want, void *data) {
    PoolEntry *entry = ((Connection *)data)->entry;
    LOCK(&entry->core->lock);
    if (entry->refused[want] || cancel_requested(&entry->removed))
        return;
    Refusal *refusal = g_new(Refusal, 1);
    *refusal = (Refusal){entry, want};
    entry->refused[want] = thread_pool_push(entry->core->threads, note_refusal, refusal, NULL);
    if (entry->refused[want])
        entry->refs++;
    else
        g_free(refusal);
}

static bool has_exposed_tools(PoolEntry *self) {
    LOCK(&self->core->lock);
    return expose_matches(self->core->expose, self->spec->id, NULL);
}

/* On a thread of its own, so that a start outlasts a caller who stops waiting for it. */
static void start(void *data) {
    g_autoptr(PoolEntry) self = data;
    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){self, .holders = 1};
    TransportSetup setup = {self->spec, self->user, self->core->sign_ins, self->tail, NULL};
    g_autoptr(GError) error = NULL;
    SessionOwner owner = {on_tools_changed, on_closed,        on_refused,
                          connection,       self->core->host, has_exposed_tools(self)};
    connection->session = handshake(&setup, &owner, &self->era, &self->removed, &error);

    pthread_mutex_lock(&self->core->lock);
    g_assert(self->starting && !self->connection);
    if (connection->session) {
        warm_up_begin(&connection->session->warm_up);
        self->refs++;
        self->connection = connection;
        if (pending_calls_is_closed(connection->session->setup.pending))
            fail(&error, SB_ERROR_UNAVAILABLE, "it closed the connection right after the handshake");
        if (error || cancel_requested(&self->removed))
            pool_entry_retire_locked(self);
    } else {
        g_free(connection);
        self->has_place = false;
    }
    bool changed = !cancel_requested(&self->removed) && set_outcome_locked(self, error);
    self->starting = false;
    self->starts++;
    pthread_cond_broadcast(&self->started);
    pthread_mutex_unlock(&self->core->lock);
    if (changed)
        self->core->announce(self, BACKEND_STATE_CHANGED);
}

static bool begin_start_locked(PoolEntry *self, GError **error) {
    g_assert(!self->starting && !self->connection && !cancel_requested(&self->removed));
    g_autoptr(GError) cause = NULL;
    if (!thread_pool_push(self->core->threads, start, self, &cause))
        return fail(error, SB_ERROR_UNAVAILABLE, "%s", cause->message);
    self->refs++;
    self->starting = true;
    return true;
}

static void wake_calls(void *data) {
    PoolEntry *self = data;
    LOCK(&self->core->lock);
    pthread_cond_broadcast(&self->started);
}

/* Whatever stopped the handshake, the call itself was never sent. */
static bool report_failed_start(const PoolEntry *self, GError **error) {
    bool refused = error_is(self->error, SB_ERROR_UNAUTHORIZED) || error_is(self->error, SB_ERROR_FORBIDDEN);
    return fail(error, refused ? (SbError)self->error->code : SB_ERROR_UNAVAILABLE, "%s",
                self->error->message);
}

/* A host's call needs a place even if a list has started the process already. */
static bool admit_locked(PoolEntry *self, bool serving, GError **error) {
    if (!pool_entry_is_users_command(self) || self->has_place ||
        (!serving && (self->starting || self->connection)))
        return true;
    if (!self->core->admit_locked(self, serving, error))
        return false;
    self->has_place = serving;
    return true;
}

static bool await_connection_locked(PoolEntry *self, Lease *lease, Cancel *cancel, GError **error) {
    for (guint starts = self->starts;; lease->fresh = true) {
        if (self->connection)
            return admit_locked(self, lease->serving, error);
        if (cancel_requested(cancel) || cancel_requested(&self->removed))
            return fail(error, SB_ERROR_UNAVAILABLE,
                        cancel_requested(cancel) ? "cancelled" : "it has been removed or stopped");
        if (self->starts != starts && self->error)
            return report_failed_start(self, error);
        if (!admit_locked(self, lease->serving, error))
            return false;
        if (!self->starting && !begin_start_locked(self, error)) {
            self->has_place = false;
            return false;
        }
        pthread_cond_wait(&self->started, &self->core->lock);
    }
}

bool lease_take(Lease *self, PoolEntry *entry, Cancel *cancel, GError **error) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_calls, entry);
    LOCK(&entry->core->lock);
    entry->callers += self->serving;
    if (!await_connection_locked(entry, self, cancel, error)) {
        entry->callers -= self->serving;
        return false;
    }
    g_assert(!entry->starting && (entry->has_place || !self->serving || !pool_entry_is_users_command(entry)));
    self->connection = entry->connection;
    self->connection->holders++;
    self->connection->served |= self->serving;
    return true;
}

void lease_end(Lease *self) {
    Connection *connection = g_steal_pointer(&self->connection);
    if (!connection)
        return;
    PoolEntry *entry = connection->entry;
    LOCK(&entry->core->lock);
    entry->callers -= self->serving;
    g_assert(entry->callers >= 0);
    /* Hosts list whenever they connect, and so do our polls: that must not keep an idle process alive. */
    if (self->serving || !connection->served || !entry->spec->argv)
        entry->last_used = deadline_in(0);
    bool only_listed = is_only_listed_locked(connection) && entry->connection == connection &&
                       connection->holders == 2 && !entry->callers;
    release_locked(connection);
    if (only_listed)
        pool_entry_retire_locked(entry);
}
