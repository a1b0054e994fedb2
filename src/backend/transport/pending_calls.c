#include "backend/transport/pending_calls.h"

#include "base/log.h"
#include "config/secrets.h"

#include <string.h>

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

void pending_calls_leave(PendingCall *call) {
    LOCK(&call->pending->lock);
    g_assert(call->state != CALL_LEFT);
    g_assert(call->state == CALL_SETTLED || !call->pending->closed);
    call->state = CALL_LEFT;
    g_hash_table_remove(call->pending->calls, &call->id);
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

/* An error on a request's own stream is that request's whatever id it names, since many name null. */
static PendingCall *find_addressee_locked(PendingCalls *self, const Message *message, gint64 related) {
    if (message->kind == MESSAGE_RESPONSE)
        return find_call_locked(self,
                                related && message->error.data ? related : message_id_number(message->id));
    if (is_progress(message))
        return find_call_locked(self, message_id_number(span_get(message->params, "progressToken")));
    if (message->kind != MESSAGE_REQUEST || !span_is_string(message->method, "elicitation/create"))
        return NULL;
    return related ? find_call_locked(self, related) : find_sole_host_locked(self);
}

/* Takes the message if it returns true. */
static bool hand_over(PendingCalls *self, Message *message, gint64 related) {
    LOCK(&self->lock);
    PendingCall *call = find_addressee_locked(self, message, related);
    if (!call || (message->kind != MESSAGE_RESPONSE && call->messages.length >= MAX_QUEUED))
        return false;
    g_assert(call->state == CALL_WAITING && !self->closed);
    if (message->kind == MESSAGE_RESPONSE)
        call->state = CALL_SETTLED;
    g_queue_push_tail(&call->messages, message);
    pthread_cond_signal(&call->arrived);
    return true;
}

static void log_noise(PendingCalls *self, const char *text) {
    if (self->noise_lines >= MAX_NOISE_LINES)
        return;
    self->noise_lines++;
    g_autofree char *masked = secrets_mask(self->spec, text);
    g_autofree char *shown = text_cut(masked, NOISE_CHARS);
    log_info("%s: skipped output that is not JSON-RPC: %s", self->spec->id, shown);
}

static void fail_reply(PendingCalls *self, gint64 id, SbError code, const char *cause) {
    g_autoptr(GError) error = g_error_new(SB_ERROR, (int)code, "its reply cannot be read: %s", cause);
    pending_calls_fail(self, id, error, FAILURE_CALL, 0);
}

/* A reply may lack "jsonrpc", but a line of a JSON log may have an "id" and a "result" or "error" too. */
static bool is_log_line(const Message *message) {
    if (message->versioned || message->kind != MESSAGE_RESPONSE)
        return false;
    for (SpanIter it = span_iter(span_of(message->text)); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        if (!list_has((char **)NAMES("jsonrpc", "id", "result", "error"), key))
            return true;
    }
    return span_type(message->error.data ? message->error : message->result) != SPAN_OBJECT;
}

static void deliver_one(PendingCalls *self, Span value, gint64 related) {
    Message *message = message_new(value);
    if (message->kind == MESSAGE_INVALID || (!related && is_log_line(message))) {
        log_noise(self, message->text);
        if (message->versioned && !message->method.data)
            fail_reply(self, message_id_number(message->id), SB_ERROR_BROKEN,
                       "it has neither a result nor an error");
    } else if (hand_over(self, message, related)) {
        return;
    } else if (message->kind != MESSAGE_RESPONSE && !is_progress(message)) {
        self->owner.stray(message, self->owner.data);
    }
    message_free(message);
}

/* A banner that was printed with no newline sticks to the front of the next message. */
static bool parse_after_banner(const GString *text, Span *value) {
    const char *start = memmem(text->str, text->len, "{\"", 2);
    return start && start > text->str && span_parse(start, text->str + text->len - start, value, NULL) &&
           span_get(*value, "jsonrpc").data && !span_get(*value, "method").data;
}

/* A log line that quotes part of a reply is no reply: the real one is still to come. */
static bool looks_like_message(const char *text) {
    const char *start = text + strspn(text, "\xEF\xBB\xBF \t\r\n");
    bool opens = *start == '{' || (*start == '[' && start[1] == '{');
    return opens && strstr(start, "\"jsonrpc\"");
}

void pending_calls_deliver(PendingCalls *self, Frame *frame, gint64 related) {
    Span value = {0};
    Salvage salvage = {0};
    g_autoptr(GError) error = NULL;
    if (!frame_parse(frame, &value, &salvage, &error) && !parse_after_banner(frame->text, &value)) {
        bool too_much = error_is(error, SB_ERROR_LIMIT);
        if (!salvage.is_request && (too_much || looks_like_message(frame->text->str)))
            fail_reply(self, related ? related : message_id_number(salvage.id),
                       too_much ? SB_ERROR_LIMIT : SB_ERROR_BROKEN, error->message);
        log_noise(self, too_much ? error->message : frame->text->str);
    } else if (span_type(value) == SPAN_ARRAY) {
        for (SpanIter it = span_iter(value); span_next(&it);)
            deliver_one(self, it.value, related);
    } else {
        deliver_one(self, value, related);
    }
}

bool pending_calls_awaits(PendingCalls *self, gint64 id) {
    LOCK(&self->lock);
    return find_call_locked(self, id);
}

bool pending_calls_awaits_only(PendingCalls *self, gint64 id) {
    LOCK(&self->lock);
    return g_hash_table_size(self->calls) == 1 && find_call_locked(self, id);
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

void pending_calls_fail(PendingCalls *self, gint64 id, const GError *error, FailureScope scope,
                        int http_status) {
    LOCK(&self->lock);
    settle_locked(find_call_locked(self, id), error, scope, http_status);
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
