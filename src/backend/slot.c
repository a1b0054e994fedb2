/* One slot's life: starting its session, sharing it among calls, and recording how it fares. */
#include "backend/handshake.h"
#include "backend/pool.h"
#include "base/log.h"

Slot *slot_new(Backends *pool, const ServerSpec *spec, const char *user) {
    Slot *self = g_new(Slot, 1);
    *self = (Slot){pool,
                   spec_ref(spec),
                   g_strdup(user),
                   tail_new(),
                   CANCEL_INIT,
                   .refs = 1,
                   .started = PTHREAD_COND_INITIALIZER};
    return self;
}

void slot_unref_locked(Slot *self) {
    if (--self->refs)
        return;
    spec_unref(self->spec);
    tail_free(self->tail);
    g_clear_error(&self->error);
    g_free(self->user);
    g_free(self);
}

void slot_unref(Slot *self) {
    LOCK(&self->pool->lock);
    slot_unref_locked(self);
}

static void close_link(void *data) {
    Link *link = data;
    session_free(link->session);
    slot_unref(link->slot);
    g_free(link);
}

static void link_release_locked(Link *self) {
    g_autoptr(GError) error = NULL;
    if (--self->holders == 0 && !tasks_start(&self->slot->pool->tasks, close_link, self, &error))
        log_warn("%s: left running until Switchboard ends: %s", self->slot->spec->id, error->message);
}

void slot_retire_locked(Slot *self) {
    g_clear_pointer(&self->link, link_release_locked);
    if (self->state == BACKEND_UP)
        self->state = BACKEND_IDLE;
}

void slot_reset_locked(Slot *self) {
    slot_retire_locked(self);
    self->state = BACKEND_IDLE;
    g_clear_error(&self->error);
}

void link_release(Link *self) {
    Slot *slot = self->slot;
    LOCK(&slot->pool->lock);
    slot->last_used = deadline_in(0);
    bool only_listed = slot->link == self && self->holders == 2 && !self->served && slot->spec->argv;
    link_release_locked(self);
    if (only_listed)
        slot_retire_locked(slot);
}

static bool is_failing(BackendState state) {
    return state == BACKEND_DOWN || state == BACKEND_SIGN_IN;
}

/* NULL means that it works. True if listeners should hear of it. */
static bool set_outcome_locked(Slot *self, const GError *error) {
    BackendState before = self->state;
    self->state = !error                                   ? BACKEND_UP
                  : error_is(error, SB_ERROR_UNAUTHORIZED) ? BACKEND_SIGN_IN
                                                           : BACKEND_DOWN;
    g_clear_error(&self->error);
    if (error) {
        self->error = g_error_copy(error);
        error_mask(self->error, self->spec);
    } else {
        self->retry_pause = 0;
        self->next_retry = 0;
    }
    return before != self->state && (is_failing(before) || error);
}

bool link_report(Link *self, const GError *error, Failure failure) {
    Slot *slot = self->slot;
    /* A 403 that asks for more rights concerns one tool, and the others still work. */
    bool signed_out = error_is(error, SB_ERROR_UNAUTHORIZED) && failure.http_status != 403;
    if (error && failure.trouble == TROUBLE_CALL && !signed_out)
        return false;
    bool over = error && failure.trouble == TROUBLE_SESSION;
    bool changed = false;
    pthread_mutex_lock(&slot->pool->lock);
    if (slot->link == self) { /* else it is old news */
        /* One that only turned the session away is there. The next handshake shows how it fares. */
        if (!over || !failure.http_status)
            changed = set_outcome_locked(slot, error);
        if (over)
            slot_retire_locked(slot);
    }
    pthread_mutex_unlock(&slot->pool->lock);
    if (changed)
        pool_announce(slot, BACKEND_STATE_CHANGED);
    return changed && !error;
}

static bool is_only_listed(Link *link) {
    LOCK(&link->slot->pool->lock);
    return !link->served && link->slot->spec->argv;
}

/* Some commands say this on every start, so starting one again to list it would never end. */
static void on_tools_changed(void *data) {
    Link *link = data;
    if (!is_only_listed(link))
        pool_announce(link->slot, BACKEND_TOOLS_CHANGED);
}

static void on_closed(const GError *cause, void *data) {
    link_report(data, cause, (Failure){.trouble = TROUBLE_SESSION});
}

/* On a thread of its own, so that a start outlasts a caller who stops waiting for it. */
static void start(void *data) {
    g_autoptr(Slot) self = data;
    Link *link = g_new(Link, 1);
    *link = (Link){self, .holders = 1};
    TransportSetup setup = {self->spec, self->user, self->pool->keyring, self->tail, NULL};
    g_autoptr(GError) error = NULL;
    link->session = handshake(&setup, &(SessionOwner){on_tools_changed, on_closed, link}, &self->era,
                              &self->removed, &error);

    pthread_mutex_lock(&self->pool->lock);
    if (link->session) {
        self->refs++;
        self->link = link;
        if (mailbox_is_closed(link->session->setup.mailbox))
            fail(&error, SB_ERROR_UNAVAILABLE, "it closed the connection right after the handshake");
        if (error || cancel_requested(&self->removed))
            slot_retire_locked(self);
    } else {
        g_free(link);
    }
    bool changed = !cancel_requested(&self->removed) && set_outcome_locked(self, error);
    self->starting = false;
    self->starts++;
    pthread_cond_broadcast(&self->started);
    pthread_mutex_unlock(&self->pool->lock);
    if (changed)
        pool_announce(self, BACKEND_STATE_CHANGED);
}

static bool begin_start_locked(Slot *self, GError **error) {
    if (self->user && self->spec->argv && !pool_admits_process(self->pool, error))
        return false;
    g_autoptr(GError) cause = NULL;
    if (!tasks_start(&self->pool->tasks, start, self, &cause))
        return fail(error, SB_ERROR_UNAVAILABLE, "%s", cause->message);
    self->refs++;
    self->starting = true;
    return true;
}

static void wake_waiters(void *data) {
    Slot *self = data;
    LOCK(&self->pool->lock);
    pthread_cond_broadcast(&self->started);
}

/* Whatever stopped the handshake, the call itself was never sent. */
static void report_failed_start(const Slot *self, GError **error) {
    bool refused = error_is(self->error, SB_ERROR_UNAUTHORIZED) || error_is(self->error, SB_ERROR_FORBIDDEN);
    fail(error, refused ? (SbError)self->error->code : SB_ERROR_UNAVAILABLE, "%s", self->error->message);
}

Link *slot_connect(Slot *self, bool serving, Cancel *cancel, bool *fresh, GError **error) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_waiters, self);
    LOCK(&self->pool->lock);
    for (guint starts = self->starts; !self->link; *fresh = true) {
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
    self->link->holders++;
    self->link->served |= serving;
    return self->link;
}
