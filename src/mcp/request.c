#include "mcp/request.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/inflight.h"

const char *peer_header(const Peer *self, const char *name) {
    return self->header ? self->header(name, self->data) : NULL;
}

HostRequest *request_new(RequestTable *requests, const Peer *peer, Message *message) {
    HostRequest *self = g_new(HostRequest, 1);
    *self = (HostRequest){.requests = requests,
                          .service = inflight_service(requests),
                          .peer = *peer,
                          .message = message,
                          .meta = span_get(message->params, "_meta"),
                          .status = 200,
                          .link.data = self,
                          .cancel = CANCEL_INIT};
    return self;
}

void request_free(HostRequest *self) {
    if (self->in_flight)
        inflight_leave(self->requests, self);
    if (self->refusal)
        g_string_free(self->refusal, TRUE);
    message_free(self->message);
    g_free(self);
}

Span request_param(const HostRequest *self, const char *name) {
    return span_get(self->message->params, name);
}

bool request_is_modern(const HostRequest *self) {
    return self->revision >= REVISION_MODERN;
}

bool request_reject(HostRequest *self, int status, int code, const char *text, Span data) {
    /* Only from 2025-11-25 on may an error leave out an id that is not known. */
    bool may_omit = MAX(self->revision, self->peer.session.revision) >= REVISION_2025_11_25;
    Span id = self->message->id.data || may_omit ? self->message->id : span_of("null");
    g_assert(!self->refusal);
    self->refusal = message_error(id, code, text, data);
    self->status = status;
    return false;
}

bool request_fail(HostRequest *self, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return request_reject(self, 200, code, text, (Span){0});
}

void request_stamp(const HostRequest *self, GString *result) {
    if (!request_is_modern(self))
        return;
    write_string(result, "resultType", "complete");
    write_span(result, "_meta", span_of("{\"" META_SERVER_INFO "\":" IMPLEMENTATION_JSON "}"));
}

void host_session_read_capabilities(HostSession *self, Span capabilities) {
    Span elicitation = span_get(capabilities, "elicitation");
    self->takes_urls = span_get(elicitation, "url").data;
    self->takes_forms =
        span_type(elicitation) == SPAN_OBJECT && (!self->takes_urls || span_get(elicitation, "form").data);
}

static Span declared_elicitation(const HostSession *session) {
    if (session->takes_urls)
        return span_of(session->takes_forms ? "{\"form\":{},\"url\":{}}" : "{\"url\":{}}");
    return span_of(session->takes_forms ? "{\"form\":{}}" : NULL);
}

static void relay_progress(Span params, void *data) {
    HostRequest *self = data;
    if (atomic_load(&self->withdrawn))
        return;
    g_autoptr(GString) ours = g_string_new("{");
    write_span(ours, "progressToken", span_get(self->meta, "progressToken"));
    write_members(ours, params, NAMES("progressToken"));
    write_object_end(ours);
    g_autoptr(GString) line = message_request((Span){0}, "notifications/progress", span_of(ours->str));
    self->peer.send(line, self->peer.data);
}

static Message *relay_question(const char *method, Span params, Deadline deadline, void *data,
                               GError **error) {
    HostRequest *self = data;
    if (!request_is_modern(self))
        return inflight_ask(self->requests, self, method, params, deadline, error);
    fail(error, SB_ERROR_UNAVAILABLE,
         "the host speaks MCP %s, in which a call cannot be interrupted by a question",
         revision_name(self->revision));
    return NULL;
}

HostLink request_link(HostRequest *self) {
    const Peer *peer = &self->peer;
    SpanType token = span_type(span_get(self->meta, "progressToken"));
    bool can_ask = request_is_modern(self) || (peer->send && peer->conversation);
    Span elicitation = can_ask ? declared_elicitation(&peer->session) : (Span){0};
    return (HostLink){
        .progress = peer->send && (token == SPAN_STRING || token == SPAN_NUMBER) ? relay_progress : NULL,
        .ask = elicitation.data ? relay_question : NULL,
        .data = self,
        .origin = peer->origin,
        .elicitation = elicitation,
        .modern = request_is_modern(self)};
}
