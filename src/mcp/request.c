#include "mcp/request.h"

#include "base/json/writer.h"

const char *peer_header(const Peer *self, const char *name) {
    return self->header ? self->header(name, self->data) : NULL;
}

HostRequest *request_new(RequestTable *requests, Service *service, const Peer *peer, Message *message) {
    HostRequest *self = g_new(HostRequest, 1);
    *self = (HostRequest){.requests = requests,
                          .service = service,
                          .peer = *peer,
                          .message = message,
                          .meta = span_get(message->params, "_meta"),
                          .status = 200,
                          .link.data = self,
                          .cancel = CANCEL_INIT};
    return self;
}

void request_free(HostRequest *self) {
    g_assert(!self->in_flight && !self->parking);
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
    /* An empty object is how hosts declared forms before there were other kinds. */
    self->takes_urls = span_get(elicitation, "url").data;
    self->takes_forms =
        span_type(elicitation) == SPAN_OBJECT && (!self->takes_urls || span_get(elicitation, "form").data);
    self->draws_apps = span_get(span_get(capabilities, "extensions"), APPS_EXTENSION).data;
}

bool capabilities_have_roots(Span capabilities) {
    return span_type(span_get(capabilities, "roots")) == SPAN_OBJECT;
}
