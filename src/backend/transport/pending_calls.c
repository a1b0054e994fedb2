#include "backend/transport/pending_calls.h"

#include "base/log.h"
#include "config/secrets.h"

#define MAX_QUEUED 1000 /* for one call; only a flood of progress gets there */
#define MAX_NOISE_LINES 20
#define NOISE_CHARS 200

struct PendingCalls {
    const ServerSpec *spec;
    PendingCallsOwner owner;
    _Atomic gint64 last_id;
    atomic_int noise_lines;

    pthread_mutex_t lock; /* guards the rest, and every PendingCall's own fields */
    GHashTable *calls;    /* by id */
    char *closed;
    /* The notices sent since the last request that has been answered, and the last id before them. */
    int notices;
    gint64 id_before_notices;
    int unnamed; /* failures that have yet to be laid on a call */
    GError *last_unnamed;
};

PendingCalls *pending_calls_new(const ServerSpec *spec, const PendingCallsOwner *owner) {
    PendingCalls *self = g_new(PendingCalls, 1);
    *self = (PendingCalls){spec, *owner, .lock = PTHREAD_MUTEX_INITIALIZER,
                           .calls = g_hash_table_new(g_int64_hash, g_int64_equal)};
    return self;
}

void pending_calls_free(PendingCalls *self) {
    g_assert(g_hash_table_size(self->calls) == 0); /* each points into its caller's stack */
    g_hash_table_unref(self->calls);
    g_free(self->closed);
    g_clear_error(&self->last_unnamed);
    g_free(self);
}

gint64 pending_calls_next_id(PendingCalls *self) {
    return ++self->last_id;
}

bool pending_calls_enter(PendingCalls *self, PendingCall *call, GError **error) {
    *call = (PendingCall){call->host, pending_calls_next_id(self), .pending = self,
                          .arrived = PTHREAD_COND_INITIALIZER};
    LOCK(&self->lock);
    if (self->closed) {
        call->scope = FAILURE_SESSION;
        return fail(error, SB_ERROR_UNAVAILABLE, "%s", self->closed);
    }
    bool is_new = g_hash_table_insert(self->calls, &call->id, call);
    g_assert(is_new);
    return true;
}

static void settle_locked(PendingCall *call, const GError *error, FailureScope scope, int http_status) {
    if (!call || call->state != CALL_WAITING)
        return;
    g_assert(!call->error);
    call->state = CALL_SETTLED;
    call->error = g_error_copy(error);
    call->scope = scope;
    call->http_status = http_status;
    pthread_cond_signal(&call->arrived);
}

static bool is_suspect(const PendingCall *call) {
    return call->suspect && call->state == CALL_WAITING;
}

static void blame_suspects_locked(PendingCalls *self) {
    if (!self->unnamed)
        return;
    g_autoptr(GList) calls = g_hash_table_get_values(self->calls);
    int suspects = 0;
    for (const GList *item = calls; item; item = item->next)
        suspects += is_suspect(item->data);
    if (suspects && suspects > self->unnamed - self->notices)
        return;
    /* With several, there is no telling whose words are whose, and the callers may be different users. */
    g_autoptr(GError) vague =
        g_error_new_literal(SB_ERROR, SB_ERROR_BROKEN, "it sent errors without naming their requests");
    for (const GList *item = calls; item; item = item->next)
        if (is_suspect(item->data))
            settle_locked(item->data, suspects > 1 ? vague : self->last_unnamed, FAILURE_CALL, 0);
    self->unnamed = 0;
}

void pending_calls_leave(PendingCall *call) {
    LOCK(&call->pending->lock);
    g_assert(call->state != CALL_LEFT);
    g_assert(call->state == CALL_SETTLED || !call->pending->closed);
    bool gave_up = call->state == CALL_WAITING;
    call->state = CALL_LEFT;
    g_hash_table_remove(call->pending->calls, &call->id);
    /* One that gives up may have been the one meant, so the others must not be blamed in its place. */
    if (gave_up && call->suspect && call->pending->unnamed)
        call->pending->unnamed--;
    g_queue_clear_full(&call->messages, (GDestroyNotify)message_free);
    g_clear_error(&call->error);
    pthread_cond_destroy(&call->arrived);
}

static void wake(void *data) {
    PendingCall *call = data;
    LOCK(&call->pending->lock);
    pthread_cond_signal(&call->arrived);
}

Message *pending_calls_wait(PendingCall *call, Deadline deadline, Cancel *cancel, GError **error) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake, call);
    LOCK(&call->pending->lock);
    while (!call->messages.length && !call->error && !cancel_requested(cancel) &&
           cond_wait_until(&call->arrived, &call->pending->lock, deadline))
        continue;
    g_assert(call->state != CALL_LEFT);
    /* Past the deadline only a settled call's messages count, or a flood of progress would never time out. */
    if (cancel_requested(cancel))
        fail(error, SB_ERROR_CANCELLED, "cancelled");
    else if (call->state == CALL_SETTLED ? call->messages.length : !deadline_passed(deadline))
        return g_queue_pop_head(&call->messages);
    else if (call->error)
        g_propagate_error(error, g_steal_pointer(&call->error));
    else
        fail(error, SB_ERROR_TIMEOUT, "no reply in time");
    return NULL;
}

static PendingCall *find_call_locked(PendingCalls *self, gint64 id) {
    PendingCall *call = g_hash_table_lookup(self->calls, &id);
    return call && call->state == CALL_WAITING ? call : NULL;
}

/* The newest call, if all that are in flight come from one host. A guess could ask the wrong person. */
static PendingCall *find_sole_host_locked(PendingCalls *self) {
    PendingCall *found = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->calls);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        PendingCall *call = value;
        if (!call->host || call->state != CALL_WAITING)
            continue;
        if (found && (!call->host->origin || call->host->origin != found->host->origin))
            return NULL;
        if (!found || call->id > found->id)
            found = call;
    }
    return found;
}

static bool is_progress(const Message *message) {
    return span_is_string(message->method, "notifications/progress");
}

/* A response on a request's own stream is that request's if it is an error or has no id. */
static PendingCall *find_addressee_locked(PendingCalls *self, const Message *message, gint64 related) {
    if (message->kind == MESSAGE_RESPONSE)
        return find_call_locked(self, related && (message->error.data || !message->id.data)
                                          ? related
                                          : message_id_number(message->id));
    if (is_progress(message))
        return find_call_locked(self, message_id_number(span_get(message->params, "progressToken")));
    bool for_roots = span_is_string(message->method, "roots/list");
    if (message->kind != MESSAGE_REQUEST ||
        !(for_roots || span_is_string(message->method, "elicitation/create")))
        return NULL;
    PendingCall *call = related ? find_call_locked(self, related) : find_sole_host_locked(self);
    return !for_roots || (call && call->host && call->host->roots) ? call : NULL;
}

/* Takes the message if it returns true. */
static bool hand_over(PendingCalls *self, Message *message, gint64 related) {
    LOCK(&self->lock);
    PendingCall *call = find_addressee_locked(self, message, related);
    bool is_response = message->kind == MESSAGE_RESPONSE;
    if (is_response && self->notices && message_id_number(message->id) > self->id_before_notices)
        self->notices = 0;
    bool taken = call && (is_response || call->messages.length < MAX_QUEUED);
    if (taken) {
        g_assert(call->state == CALL_WAITING && !self->closed);
        if (is_response)
            call->state = CALL_SETTLED;
        call->suspect = false; /* a call that makes progress has not failed */
        g_queue_push_tail(&call->messages, message);
        pthread_cond_signal(&call->arrived);
    }
    blame_suspects_locked(self);
    return taken;
}

void pending_calls_deliver(PendingCalls *self, Message *message, gint64 related) {
    if (hand_over(self, message, related))
        return;
    if (message->kind != MESSAGE_RESPONSE && !is_progress(message))
        self->owner.stray(message, self->owner.data);
    message_free(message);
}

void pending_calls_log(PendingCalls *self, const char *what, const char *text) {
    if (self->noise_lines >= MAX_NOISE_LINES)
        return;
    self->noise_lines++;
    g_autofree char *masked = secrets_mask(self->spec, text);
    g_autofree char *shown = text_cut(masked, NOISE_CHARS);
    log_info("%s: %s: %s", self->spec->id, what, shown);
}

bool pending_calls_awaits(PendingCalls *self, gint64 id) {
    LOCK(&self->lock);
    return find_call_locked(self, id);
}

bool pending_calls_awaits_only(PendingCalls *self, gint64 id) {
    LOCK(&self->lock);
    return g_hash_table_size(self->calls) == 1 && find_call_locked(self, id);
}

void pending_calls_fail(PendingCalls *self, gint64 id, const GError *error, FailureScope scope,
                        int http_status) {
    LOCK(&self->lock);
    settle_locked(find_call_locked(self, id), error, scope, http_status);
}

void pending_calls_count_notice(PendingCalls *self) {
    LOCK(&self->lock);
    self->notices += self->notices < G_MAXINT;
    self->id_before_notices = self->last_id;
}

/* True if a barrier should be sent. */
static bool note_unnamed(PendingCalls *self, const GError *error, bool about_notice) {
    LOCK(&self->lock);
    if (self->notices && (about_notice || !g_hash_table_size(self->calls))) {
        self->notices--;
        return false;
    }
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->calls);
    for (void *call; g_hash_table_iter_next(&iter, NULL, &call);)
        ((PendingCall *)call)->suspect = true;
    self->unnamed++;
    g_clear_error(&self->last_unnamed);
    self->last_unnamed = g_error_copy(error);
    blame_suspects_locked(self);
    return self->unnamed == 1 && self->notices;
}

void pending_calls_fail_unnamed(PendingCalls *self, const GError *error, bool about_notice) {
    if (note_unnamed(self, error, about_notice))
        self->owner.send_barrier(pending_calls_next_id(self), self->owner.data);
}

static bool close_once(PendingCalls *self, const GError *error) {
    LOCK(&self->lock);
    if (self->closed)
        return false;
    self->closed = g_strdup(error->message);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->calls);
    for (void *call; g_hash_table_iter_next(&iter, NULL, &call);)
        settle_locked(call, error, FAILURE_SESSION, 0);
    return true;
}

void pending_calls_close(PendingCalls *self, const char *cause) {
    g_autoptr(GError) error = g_error_new_literal(SB_ERROR, SB_ERROR_BROKEN, cause);
    if (close_once(self, error))
        self->owner.closed(error, self->owner.data);
}

bool pending_calls_is_closed(PendingCalls *self) {
    LOCK(&self->lock);
    return self->closed;
}
