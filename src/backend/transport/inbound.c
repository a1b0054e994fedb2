#include "backend/transport/inbound.h"

#include "base/text.h"
#include "protocol/repair.h"

#include <string.h>

#define SKIPPED "skipped output that is not JSON-RPC"

static void fail_reply(PendingCalls *pending, gint64 id, SbError code, const char *cause) {
    g_autoptr(GError) error = g_error_new(SB_ERROR, (int)code, "its reply cannot be read: %s", cause);
    if (id)
        pending_calls_fail(pending, id, error, FAILURE_CALL, 0);
    else
        pending_calls_fail_unnamed(pending, error, false);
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

/* Hand-written servers answer a notification like any other method that they do not know. */
static bool seems_about_notice(int code, const char *text) {
    g_autofree char *lower = g_ascii_strdown(text, -1);
    return strstr(lower, "notification") ||
           (!strstr(lower, "tool") &&
            (code == RPC_METHOD_NOT_FOUND || code == RPC_INVALID_REQUEST || strstr(lower, "method")));
}

static void deliver_unnamed_error(PendingCalls *pending, const Message *message) {
    g_autofree char *said = span_string(span_get(message->error, "message"));
    g_autofree char *text = said ? g_steal_pointer(&said) : span_dup(message->error);
    int code = message_error_code(message);
    g_autoptr(GError) error =
        g_error_new(SB_ERROR, SB_ERROR_BROKEN, "it sent error %d without naming the request: %s", code, text);
    pending_calls_log(pending, "an error that names no request", text);
    pending_calls_fail_unnamed(pending, error, seems_about_notice(code, text));
}

static void deliver_one(PendingCalls *pending, Span value, gint64 related) {
    g_autoptr(Message) message = message_new(value);
    if (message->kind == MESSAGE_INVALID || (!related && is_log_line(message))) {
        pending_calls_log(pending, SKIPPED, message->text);
        gint64 id = message_id_number(message->id);
        if (message->versioned && !message->method.data && id)
            fail_reply(pending, id, SB_ERROR_BROKEN, "it has neither a result nor an error");
    } else if (!related && message->kind == MESSAGE_RESPONSE && message->error.data &&
               (message->versioned || span_get(message->error, "code").data) &&
               !message_id_number(message->id)) {
        deliver_unnamed_error(pending, message);
    } else {
        pending_calls_deliver(pending, g_steal_pointer(&message), related);
    }
}

static void deliver_value(PendingCalls *pending, Span value, gint64 related) {
    if (span_type(value) != SPAN_ARRAY) {
        deliver_one(pending, value, related);
        return;
    }
    for (SpanIter it = span_iter(value); span_next(&it);)
        deliver_one(pending, it.value, related);
}

/* Where the JSON starts in text that opens with it, or else NULL. */
static const char *opening(const char *text) {
    const char *start = text + strspn(text, "\xEF\xBB\xBF \t\r\n");
    const char *object = *start == '[' ? start + 1 + strspn(start + 1, " \t\r\n") : start;
    return *object == '{' ? start : NULL;
}

/* The value that `text` starts with, whatever follows it; or absent. */
static Span leading_value(const char *text, const char *end) {
    Span value = {0};
    if (span_parse(text, end - text, &value, NULL))
        return value;
    /* If all was well up to the fault, that is where the value ends. */
    SpanFault fault = span_scan(text, end - text, &value);
    return fault.cause && span_parse(text, fault.place - text, &value, NULL) ? value : (Span){0};
}

/* What is printed with no newline sticks to its neighbour: a banner to a message, or one message to another.
 * After other text only a whole reply counts, for a log line may quote a request or part of a reply. */
static bool deliver_repaired(PendingCalls *pending, const GString *text, gint64 related) {
    const char *start = opening(text->str);
    bool after_banner = !start;
    if (after_banner && !(start = memmem(text->str, text->len, "{\"", 2)))
        return false;
    g_autoptr(GString) repaired = json_repair(start, text->str + text->len - start);
    const char *end = repaired->str + repaired->len;
    Span value = {0};
    if (after_banner) {
        bool is_reply = span_parse(repaired->str, repaired->len, &value, NULL) &&
                        span_get(value, "jsonrpc").data && !span_get(value, "method").data;
        if (is_reply)
            deliver_value(pending, value, related);
        return is_reply;
    }
    bool any = false;
    for (const char *p = repaired->str; p && (value = leading_value(p, end)).data;
         p = opening(value.data + value.size), any = true)
        deliver_value(pending, value, related);
    return any;
}

void inbound_deliver(PendingCalls *pending, Frame *frame, gint64 related) {
    Span value = {0};
    Salvage salvage = {0};
    g_autoptr(GError) error = NULL;
    if (frame_parse(frame, &value, &salvage, &error)) {
        deliver_value(pending, value, related);
        return;
    }
    const GString *text = frame->text;
    bool too_much = error_is(error, SB_ERROR_LIMIT);
    if (!too_much && deliver_repaired(pending, text, related)) {
        pending_calls_log(pending, "repaired its output", error->message);
        return;
    }
    gint64 id = related ? related : message_id_number(salvage.id);
    bool is_reply = too_much ? id != 0 : opening(text->str) && strstr(text->str, "\"jsonrpc\"");
    if (is_reply && !salvage.is_request)
        fail_reply(pending, id, too_much ? SB_ERROR_LIMIT : SB_ERROR_BROKEN, error->message);
    pending_calls_log(pending, SKIPPED, too_much ? error->message : text->str);
}
