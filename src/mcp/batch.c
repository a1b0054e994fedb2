#include "mcp/batch.h"

#include "base/log.h"
#include "mcp/limits.h"
#include "mcp/methods.h"
#include "mcp/negotiate.h"
#include "mcp/parking.h"

#include <string.h>

typedef struct {
    HostRequest *request;
    const Method *method; /* NULL if it was refused */
} Item;

struct MessageBatch {
    GArray *items;
    bool batch; /* it came as an array, and is answered as one */
};

static void add_refusal(MessageBatch *self, RequestTable *requests, const Peer *peer, Span id, int code,
                        const char *text) {
    g_autoptr(GString) bare = message_request(id, "", (Span){0});
    Item item = {
        request_new(requests, request_table_service(requests), peer, message_new(span_of(bare->str))), NULL};
    request_reject(item.request, 400, code, text, (Span){0});
    g_array_append_val(self->items, item);
}

static const Method *admit(HostRequest *request, bool in_batch) {
    if (!negotiate_revision(request))
        return NULL;
    const Method *method = method_find(request);
    if (!method)
        return NULL;
    SpanType params = span_type(request->message->params);
    request->lasting = method->flags & METHOD_LASTING;
    if (in_batch && (request_is_modern(request) || g_str_equal(method->name, "initialize")))
        request_fail(request, RPC_INVALID_REQUEST, "This request cannot be part of a batch");
    else if (params > SPAN_NULL && params != SPAN_OBJECT)
        request_fail(request, RPC_INVALID_PARAMS, "params must be an object");
    else if (request_table_enter(request->requests, request))
        return method;
    return NULL;
}

static void add_message(MessageBatch *self, RequestTable *requests, const Peer *peer, Span value) {
    g_autoptr(Message) message = message_new(value);
    if (peer->overhear && (message->kind == MESSAGE_REQUEST || message->kind == MESSAGE_NOTIFICATION))
        peer->overhear(message, peer->data);
    if (message->kind == MESSAGE_INVALID || (message->kind == MESSAGE_REQUEST && !message->versioned)) {
        add_refusal(self, requests, peer, message->id, RPC_INVALID_REQUEST,
                    "Invalid request: it needs \"jsonrpc\":\"2.0\", a method, and a string or integer as id");
    } else if (message->kind == MESSAGE_REQUEST) {
        Item item = {request_new(requests, request_table_service(requests), peer, g_steal_pointer(&message)),
                     NULL};
        item.method = admit(item.request, self->batch);
        g_array_append_val(self->items, item);
    } else {
        request_table_deliver(requests, peer->conversation, message);
    }
}

static const char *find_batch_fault(const Peer *peer, Span batch) {
    if (negotiate_legacy_revision(peer) != REVISION_2025_03_26)
        return "Only MCP 2025-03-26 has batches; send one message at a time";
    size_t count = 0;
    for (SpanIter it = span_iter(batch); count <= MAX_BATCH_MESSAGES && span_next(&it);)
        count++;
    if (count == 0 || count > MAX_BATCH_MESSAGES)
        return "A batch holds from 1 to " G_STRINGIFY(MAX_BATCH_MESSAGES) " messages";
    return NULL;
}

static void add_batch(MessageBatch *self, RequestTable *requests, const Peer *peer, Span batch) {
    const char *fault = find_batch_fault(peer, batch);
    if (fault)
        add_refusal(self, requests, peer, (Span){0}, RPC_INVALID_REQUEST, fault);
    self->batch = !fault;
    for (SpanIter it = span_iter(batch); self->batch && span_next(&it);)
        add_message(self, requests, peer, it.value);
}

static void add_unreadable(MessageBatch *self, RequestTable *requests, const Peer *peer, Salvage salvage,
                           const GError *error) {
    int code = error_is(error, SB_ERROR_LIMIT) ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR;
    g_autofree char *text = g_strconcat("The message was not read: ", error->message, NULL);
    if (salvage.id.data && !salvage.is_request) {
        /* It may be the answer to a question of ours, which would otherwise be waited for in vain. */
        g_autoptr(GString) line = message_error(salvage.id, code, text, (Span){0});
        g_autoptr(Message) failure = message_new(span_of(line->str));
        request_table_deliver(requests, peer->conversation, failure);
    }
    add_refusal(self, requests, peer, salvage.is_request ? salvage.id : (Span){0}, code, text);
}

MessageBatch *message_batch_open(RequestTable *requests, const Peer *peer, Frame *frame) {
    MessageBatch *self = g_new0(MessageBatch, 1);
    self->items = g_array_new(FALSE, FALSE, sizeof(Item));
    Span value;
    Salvage salvage;
    g_autoptr(GError) error = NULL;
    if (!frame_parse(frame, &value, &salvage, &error))
        add_unreadable(self, requests, peer, salvage, error);
    else if (span_type(value) == SPAN_ARRAY)
        add_batch(self, requests, peer, value);
    else
        add_message(self, requests, peer, value);
    return self;
}

void message_batch_free(MessageBatch *self) {
    for (guint i = 0; i < self->items->len; i++) {
        HostRequest *request = g_array_index(self->items, Item, i).request;
        request_table_leave(request->requests, request);
        request_free(request);
    }
    g_array_unref(self->items);
    g_free(self);
}

bool message_batch_has_work(const MessageBatch *self) {
    for (guint i = 0; i < self->items->len; i++)
        if (g_array_index(self->items, Item, i).method)
            return true;
    return false;
}

const HostRequest *message_batch_request(const MessageBatch *self, const char *method) {
    const Item *item = self->items->len == 1 ? &g_array_index(self->items, Item, 0) : NULL;
    return item && item->method && g_str_equal(item->method->name, method) ? item->request : NULL;
}

void message_batch_refuse(MessageBatch *self, const char *text) {
    for (guint i = 0; i < self->items->len; i++) {
        Item *item = &g_array_index(self->items, Item, i);
        if (g_steal_pointer(&item->method))
            request_reject(item->request, 503, RPC_INTERNAL_ERROR, text, (Span){0});
    }
}

static GString *run_request(const Item *item) {
    HostRequest *request = item->request;
    if (!item->method || atomic_load(&request->withdrawn))
        return NULL;
    return parking_is_resumed_by(request) ? parking_resume(request) : method_run(item->method, request);
}

static bool wants_reply(HostRequest *request) {
    return !atomic_load(&request->withdrawn) && !atomic_load(&request->answered_early);
}

/* NULL if the host wants no reply. */
static GString *run_item(const Item *item) {
    HostRequest *request = item->request;
    /* In the legacy era a lost connection is no cancellation. */
    cancel_chain(request_is_modern(request) ? request->peer.hangup : NULL, &request->hangup,
                 &request->cancel);
    g_autoptr(GString) line = run_request(item);
    cancel_unwatch(&request->hangup);
    if (request->parking)
        parking_finish(request, line ? line : request->refusal);
    if (!wants_reply(request))
        return NULL;
    return line ? g_steal_pointer(&line) : g_string_new(request->refusal->str);
}

/* It never goes with status 503, which a proxy would take as leave to send the request again. */
static GString *describe_drop(const Item *item, const char *reason) {
    const HostRequest *request = item->request;
    if (!item->method)
        return g_string_new(request->refusal->str);
    log_warn("a reply was dropped: %s", reason);
    g_autofree char *text = g_strdup_printf(
        "The request has run, but its reply was dropped: %s. If it changes anything, do not repeat it.",
        reason);
    return message_error(request->message->id, RPC_INTERNAL_ERROR, text, (Span){0});
}

/* Takes `line`. `lines` is NULL for the first. */
static GString *join_reply(const MessageBatch *self, GString *lines, GString *line) {
    if (!self->batch)
        return line;
    lines = lines ? g_string_append_c(g_string_truncate(lines, lines->len - 1), ',') : g_string_new("[");
    g_string_append_len(lines, line->str, (gssize)line->len);
    g_string_free(line, TRUE);
    return g_string_append_c(lines, ']');
}

/* A GString's buffer may be twice as long as its text, and only the text is charged. */
static void trim(GString *text) {
    text->allocated_len = text->len + 1;
    text->str = g_realloc(text->str, text->allocated_len);
}

GString *message_batch_answer(MessageBatch *self, Reservation *memory, int *status) {
    GString *lines = NULL;
    for (guint i = 0; i < self->items->len; i++) {
        const Item *item = &g_array_index(self->items, Item, i);
        GString *line = run_item(item);
        if (!line)
            continue;
        size_t size = (lines ? lines->len : 0) + line->len + strlen("[]");
        if (!reservation_resize(memory, size) && line->len > SMALL_MESSAGE_BYTES) {
            g_string_free(line, TRUE);
            line = describe_drop(item, "requests and unread replies have reached the limit on memory");
        }
        lines = join_reply(self, lines, line);
    }
    if (lines && memory->counted)
        trim(lines);
    if (status)
        *status = !lines ? 202 : self->batch ? 200 : g_array_index(self->items, Item, 0).request->status;
    return lines;
}

GString *message_batch_drop_replies(MessageBatch *self, const char *reason) {
    GString *lines = NULL;
    for (guint i = 0; i < self->items->len; i++) {
        const Item *item = &g_array_index(self->items, Item, i);
        if (wants_reply(item->request))
            lines = join_reply(self, lines, describe_drop(item, reason));
    }
    return lines;
}
