#include "backend/transport/refusal.h"

#include "backend/oauth/bearer.h"
#include "base/bounds.h"
#include "base/json/writer.h"
#include "protocol/repair.h"
#include "protocol/sse.h"

#include <string.h>

#define BODY_CHARS 200
#define PROBE_SECONDS 10

static void take_response(const char *name G_GNUC_UNUSED, Frame *frame, void *data) {
    Message **found = data;
    Span value = {0};
    size_t bom = text_bom_size(frame->text->str);
    g_autoptr(GString) text = json_repair(frame->text->str + bom, frame->text->len - bom);
    if (*found || !span_parse(text->str, text->len, &value, NULL))
        return;
    *found = message_new(value);
    /* A web framework's own {"error": "Not Found"} is no JSON-RPC. */
    bool plausible = (*found)->id.data || span_get((*found)->error, "code").data;
    if ((*found)->kind != MESSAGE_RESPONSE || !plausible)
        g_clear_pointer(found, message_free);
}

/* The JSON-RPC response that the body holds, bare or as an event; or NULL. */
static Message *read_response(const HttpResponse *response) {
    Message *found = NULL;
    g_auto(Frame) frame;
    frame_init(&frame, MAX_MESSAGE_BYTES);
    frame_append(&frame, response->body->str, response->body->len);
    take_response(NULL, &frame, &found);
    g_autoptr(SseParser) events = sse_new(MAX_MESSAGE_BYTES, take_response, &found);
    if (!found)
        sse_feed(events, response->body->str, response->body->len);
    return found;
}

static Span request_member(const Refusal *self, const char *key) {
    return span_get((Span){self->request->body, self->request->body_size}, key);
}

static bool is_handshake(const Refusal *self) {
    Span method = request_member(self, "method");
    return span_is_string(method, "initialize") || span_is_string(method, "server/discover");
}

static bool answers_request(const Refusal *self, const Message *answer) {
    return answer && self->id && message_id_number(answer->id) == self->id;
}

static bool is_in_session(const Refusal *self) {
    for (const char *const *header = self->request->headers; *header; header++)
        if (g_str_has_prefix(*header, "Mcp-Session-Id:"))
            return true;
    return false;
}

static bool skip_body(const HttpResponse *response G_GNUC_UNUSED, const char *data G_GNUC_UNUSED,
                      size_t size G_GNUC_UNUSED, void *user G_GNUC_UNUSED) {
    return false;
}

/* `tools/list` and not `ping`, which many servers refuse at the best of times. */
static bool send_probe(const Refusal *self, HttpResponse *response) {
    g_autoptr(GString) body = g_string_new("{\"jsonrpc\":\"2.0\",\"method\":\"tools/list\"");
    write_int(body, "id", pending_calls_next_id(self->setup->pending));
    write_object(body, "params");
    write_object(body, "_meta");
    write_members(body, span_get(request_member(self, "params"), "_meta"), NAMES("progressToken"));
    g_string_append(body, "}}}");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *const *header = self->request->headers; *header; header++)
        if (!g_str_has_prefix(*header, "Mcp-Name:") && !g_str_has_prefix(*header, "Mcp-Param-"))
            g_strv_builder_add(builder,
                               g_str_has_prefix(*header, "Mcp-Method:") ? "Mcp-Method: tools/list" : *header);
    g_auto(GStrv) headers = g_strv_builder_end(builder);
    HttpRequest probe = {.url = self->request->url,
                         .headers = (const char *const *)headers,
                         .body = body->str,
                         .body_size = body->len,
                         .deadline = deadline_in(PROBE_SECONDS),
                         .cancel = self->request->cancel,
                         .on_data = skip_body};
    return bearer_send(self->http, self->setup->spec, self->token, &probe, response, NULL);
}

typedef enum {
    PROBE_UNLIKE,      /* the refusal concerns this request alone, or there is no telling */
    PROBE_SAME_STATUS, /* all are refused now, but perhaps only since this one ran */
    PROBE_ALIKE,
} ProbeOutcome;

/* Other bodies than JSON-RPC are not compared, since error pages hold times and request numbers. */
static ProbeOutcome probe(const Refusal *self, const Message *answer) {
    g_auto(HttpResponse) response = {0};
    if (!send_probe(self, &response) || response.status != self->response->status)
        return PROBE_UNLIKE;
    if (!answer)
        return PROBE_ALIKE;
    g_autoptr(Message) other = read_response(&response);
    g_autofree char *said = span_string(span_get(answer->error, "message"));
    g_autofree char *repeated = other ? span_string(span_get(other->error, "message")) : NULL;
    bool alike = other && answer->error.data && message_error_code(other) == message_error_code(answer) &&
                 g_strcmp0(said, repeated) == 0;
    return alike ? PROBE_ALIKE : PROBE_SAME_STATUS;
}

/* HTTP defines a 401 as "not applied". Only an answer to the request itself casts doubt on that, for a tool
 * may pass on the 401 of an API behind it, and only for a tool call does the doubt matter. */
bool refusal_is_of_credentials(const Refusal *self) {
    g_autoptr(Message) answer = self->id ? read_response(self->response) : NULL;
    if (!answers_request(self, answer) || !span_is_string(request_member(self, "method"), "tools/call"))
        return true;
    bool anonymous = !self->token && oauth_applies(self->setup->spec);
    return (anonymous && http_header(self->response, "www-authenticate")) ||
           probe(self, answer) == PROBE_ALIKE;
}

void refusal_relay(const Refusal *self) {
    pending_calls_deliver(self->setup->pending, read_response(self->response), self->id);
}

/* The statuses by which HTTP itself turns a request away. An application may give any other after acting. */
static bool precedes_dispatch(int status) {
    static const int statuses[] = {405, 406, 407, 411, 413, 414, 415, 421, 426, 428, 429, 431};
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (statuses[i] == status)
            return true;
    return false;
}

GError *refusal_error(const HttpResponse *response) {
    int status = response->status;
    if (status / 100 == 3 && status != 303) /* that one says that the result is elsewhere */
        return g_error_new(SB_ERROR, SB_ERROR_FAILED, "HTTP %d: it has moved; configure its new URL", status);
    SbError code = status == 401               ? SB_ERROR_UNAUTHORIZED
                   : status == 403             ? SB_ERROR_FORBIDDEN
                   : precedes_dispatch(status) ? SB_ERROR_FAILED
                                               : SB_ERROR_BROKEN;
    g_autoptr(Message) answer = read_response(response);
    g_autofree char *said = answer ? span_string(span_get(answer->error, "message")) : NULL;
    const char *words = said ? said : response->body->str;
    /* A long body is a page, and cutting it might leave half a secret where masking cannot find it. */
    bool brief = strlen(words) <= BODY_CHARS && *words != '<';
    g_autofree char *printable = text_printable(brief ? words : "");
    return g_error_new(SB_ERROR, (int)code, "HTTP %d%s%s", status, *printable ? ": " : "",
                       g_strstrip(printable));
}

/* Whether a new handshake might help. The status for a lost session is 404, but servers also use 400, and a
 * few use others. One that was replaced by a server of the other era refuses the request's form. */
static bool may_concern_session(const Refusal *self, const Message *answer) {
    int status = self->response->status;
    if (is_handshake(self))
        return false;
    /* A server without tools says this to the probe as well. */
    if (answer && message_error_code(answer) == RPC_METHOD_NOT_FOUND &&
        (answers_request(self, answer) || !is_in_session(self)))
        return false;
    g_autofree char *words = status == 401 ? g_ascii_strdown(self->response->body->str, -1) : NULL;
    return status == 400 || status == 404 || status == 405 || status == 410 ||
           (words && is_in_session(self) && strstr(words, "session"));
}

static bool is_outage(int status) {
    return status >= 502 && status <= 504;
}

/* Whether the body tells the caller more than the status would. */
static bool is_worth_relaying(const Refusal *self, const Message *answer) {
    int status = self->response->status;
    if (!answer || status == 401)
        return false;
    /* The handshake goes by the status to find the transport, unless the server has understood the request.
     */
    int code = message_error_code(answer);
    if (is_handshake(self))
        return status != 403 &&
               (code == RPC_INVALID_PARAMS || code == RPC_METHOD_NOT_FOUND || code == RPC_INTERNAL_ERROR ||
                (code <= RPC_HEADER_MISMATCH && code >= RPC_UNSUPPORTED_VERSION));
    return answers_request(self, answer) ||
           (answer->error.data && status != 403 && status != 429 && !is_outage(status));
}

void refusal_settle(const Refusal *self) {
    int status = self->response->status;
    g_autoptr(Message) answer = read_response(self->response);
    ProbeOutcome outcome = may_concern_session(self, answer) ? probe(self, answer) : PROBE_UNLIKE;
    if (outcome == PROBE_UNLIKE && is_worth_relaying(self, answer))
        refusal_relay(self);
    g_autoptr(GError) error = refusal_error(self->response);
    if (outcome != PROBE_UNLIKE)
        error->code = outcome == PROBE_ALIKE ? SB_ERROR_UNAVAILABLE : SB_ERROR_BROKEN;
    FailureScope scope = outcome != PROBE_UNLIKE ? FAILURE_SESSION
                         : is_outage(status)     ? FAILURE_TRANSPORT
                                                 : FAILURE_CALL;
    pending_calls_fail(self->setup->pending, self->id, error, scope, status);
}
