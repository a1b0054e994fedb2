#include "backend/transport/pending_calls.h"

#include "base/log.h"
#include "config/secrets.h"

#include <math.h>
#include <string.h>

#define MAX_QUEUED 1000 /* for one call; only a flood of progress gets there */
#define MAX_NOISE_LINES 20
#define NOISE_CHARS 200

struct Mailbox {
    const ServerSpec *spec;
    MailboxOwner owner;
    _Atomic gint64 last_id;
    atomic_int noise_lines;

    pthread_mutex_t lock; /* guards the rest, and every Waiter's own fields */
    GHashTable *waiters;  /* by id */
    char *closed;
};

Mailbox *mailbox_new(const ServerSpec *spec, const MailboxOwner *owner) {
    Mailbox *self = g_new(Mailbox, 1);
    *self = (Mailbox){spec, *owner, .lock = PTHREAD_MUTEX_INITIALIZER,
                      .waiters = g_hash_table_new(g_int64_hash, g_int64_equal)};
    return self;
}

void mailbox_free(Mailbox *self) {
    g_hash_table_unref(self->waiters);
    g_free(self->closed);
    g_free(self);
}

gint64 mailbox_next_id(Mailbox *self) {
    return ++self->last_id;
}

bool mailbox_enter(Mailbox *self, Waiter *waiter, GError **error) {
    *waiter =
        (Waiter){waiter->host, mailbox_next_id(self), .mailbox = self, .arrived = PTHREAD_COND_INITIALIZER};
    LOCK(&self->lock);
    if (self->closed) {
        waiter->trouble = TROUBLE_SESSION;
        return fail(error, SB_ERROR_UNAVAILABLE, "%s", self->closed);
    }
    return g_hash_table_insert(self->waiters, &waiter->id, waiter);
}

void mailbox_leave(Waiter *waiter) {
    LOCK(&waiter->mailbox->lock);
    g_hash_table_remove(waiter->mailbox->waiters, &waiter->id);
    g_queue_clear_full(&waiter->messages, (GDestroyNotify)message_free);
    g_clear_error(&waiter->error);
    pthread_cond_destroy(&waiter->arrived);
}

static void wake(void *data) {
    Waiter *waiter = data;
    LOCK(&waiter->mailbox->lock);
    pthread_cond_signal(&waiter->arrived);
}

Message *mailbox_wait(Waiter *waiter, Deadline deadline, Cancel *cancel, GError **error) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake, waiter);
    LOCK(&waiter->mailbox->lock);
    while (!waiter->messages.length && !waiter->error && !cancel_requested(cancel) &&
           cond_wait_until(&waiter->arrived, &waiter->mailbox->lock, deadline))
        continue;
    if (cancel_requested(cancel))
        fail(error, SB_ERROR_CANCELLED, "cancelled");
    else if (waiter->settled ? waiter->messages.length : !deadline_passed(deadline))
        return g_queue_pop_head(&waiter->messages);
    else if (waiter->error)
        g_propagate_error(error, g_steal_pointer(&waiter->error));
    else
        fail(error, SB_ERROR_TIMEOUT, "no reply in time");
    return NULL;
}

/* Our ids are numbers, but some servers echo them as strings. */
static gint64 read_id(Span id) {
    g_autofree char *text = span_type(id) == SPAN_STRING ? span_string(id) : span_dup(id);
    if (!text)
        return 0;
    char *rest = NULL;
    double number = g_ascii_strtod(text, &rest);
    return number >= 1 && number < 1e15 && !*rest && number == floor(number) ? (gint64)number : 0;
}

static Waiter *find_waiter(Mailbox *self, gint64 id) {
    Waiter *waiter = g_hash_table_lookup(self->waiters, &id);
    return waiter && !waiter->settled ? waiter : NULL;
}

/* The newest call, if all that are in flight come from one host. A guess could ask the wrong person. */
static Waiter *find_sole_host(Mailbox *self) {
    Waiter *found = NULL;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->waiters);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        Waiter *waiter = value;
        if (!waiter->host || waiter->settled)
            continue;
        if (found && (!waiter->host->origin || waiter->host->origin != found->host->origin))
            return NULL;
        if (!found || waiter->id > found->id)
            found = waiter;
    }
    return found;
}

static bool is_progress(const Message *message) {
    return span_is_string(message->method, "notifications/progress");
}

static Waiter *find_addressee(Mailbox *self, const Message *message, gint64 related) {
    if (message->kind == MESSAGE_RESPONSE)
        return find_waiter(self, related && message->error.data ? related : read_id(message->id));
    if (is_progress(message))
        return find_waiter(self, read_id(span_get(message->params, "progressToken")));
    if (message->kind != MESSAGE_REQUEST || !span_is_string(message->method, "elicitation/create"))
        return NULL;
    return related ? find_waiter(self, related) : find_sole_host(self);
}

/* Takes the message if it returns true. */
static bool hand_over(Mailbox *self, Message *message, gint64 related) {
    LOCK(&self->lock);
    Waiter *waiter = find_addressee(self, message, related);
    if (!waiter || (message->kind != MESSAGE_RESPONSE && waiter->messages.length >= MAX_QUEUED))
        return false;
    waiter->settled = message->kind == MESSAGE_RESPONSE;
    g_queue_push_tail(&waiter->messages, message);
    pthread_cond_signal(&waiter->arrived);
    return true;
}

static void log_noise(Mailbox *self, const char *text) {
    if (self->noise_lines >= MAX_NOISE_LINES)
        return;
    self->noise_lines++;
    g_autofree char *masked = secrets_mask(self->spec, text);
    g_autofree char *shown = text_cut(masked, NOISE_CHARS);
    log_info("%s: skipped output that is not JSON-RPC: %s", self->spec->id, shown);
}

static void fail_reply(Mailbox *self, gint64 id, SbError code, const char *cause) {
    g_autoptr(GError) error = g_error_new(SB_ERROR, (int)code, "its reply cannot be read: %s", cause);
    mailbox_fail(self, id, error, TROUBLE_CALL, 0);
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

static void deliver_one(Mailbox *self, Span value, gint64 related) {
    Message *message = message_new(value);
    if (message->kind == MESSAGE_INVALID || (!related && is_log_line(message))) {
        log_noise(self, message->text);
        if (message->versioned && !message->method.data)
            fail_reply(self, read_id(message->id), SB_ERROR_BROKEN, "it has neither a result nor an error");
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

void mailbox_deliver(Mailbox *self, Frame *frame, gint64 related) {
    Span value = {0};
    Salvage salvage = {0};
    g_autoptr(GError) error = NULL;
    if (!frame_parse(frame, &value, &salvage, &error) && !parse_after_banner(frame->text, &value)) {
        bool too_much = error_is(error, SB_ERROR_LIMIT);
        if (!salvage.is_request && (too_much || looks_like_message(frame->text->str)))
            fail_reply(self, related ? related : read_id(salvage.id),
                       too_much ? SB_ERROR_LIMIT : SB_ERROR_BROKEN, error->message);
        log_noise(self, too_much ? error->message : frame->text->str);
    } else if (span_type(value) == SPAN_ARRAY) {
        for (SpanIter it = span_iter(value); span_next(&it);)
            deliver_one(self, it.value, related);
    } else {
        deliver_one(self, value, related);
    }
}

bool mailbox_awaits(Mailbox *self, gint64 id) {
    LOCK(&self->lock);
    return find_waiter(self, id);
}

bool mailbox_awaits_only(Mailbox *self, gint64 id) {
    LOCK(&self->lock);
    return g_hash_table_size(self->waiters) == 1 && find_waiter(self, id);
}

static void settle(Waiter *waiter, const GError *error, Trouble trouble, int http_status) {
    if (!waiter || waiter->settled)
        return;
    waiter->settled = true;
    waiter->error = g_error_copy(error);
    waiter->trouble = trouble;
    waiter->http_status = http_status;
    pthread_cond_signal(&waiter->arrived);
}

void mailbox_fail(Mailbox *self, gint64 id, const GError *error, Trouble trouble, int http_status) {
    LOCK(&self->lock);
    settle(find_waiter(self, id), error, trouble, http_status);
}

static bool close_once(Mailbox *self, const GError *error) {
    LOCK(&self->lock);
    if (self->closed)
        return false;
    self->closed = g_strdup(error->message);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->waiters);
    for (void *waiter; g_hash_table_iter_next(&iter, NULL, &waiter);)
        settle(waiter, error, TROUBLE_SESSION, 0);
    return true;
}

void mailbox_close(Mailbox *self, const char *cause) {
    g_autoptr(GError) error = g_error_new_literal(SB_ERROR, SB_ERROR_BROKEN, cause);
    if (close_once(self, error))
        self->owner.closed(error, self->owner.data);
}

bool mailbox_is_closed(Mailbox *self) {
    LOCK(&self->lock);
    return self->closed;
}
