/* The ways from a backend back to the host whose request it is serving. */
#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/limits.h"
#include "mcp/parking.h"
#include "mcp/questions.h"

static Span declared_elicitation(const HostSession *session) {
    if (session->takes_urls)
        return span_of(session->takes_forms ? "{\"form\":{},\"url\":{}}" : "{\"url\":{}}");
    return span_of(session->takes_forms ? "{\"form\":{}}" : NULL);
}

static void relay_progress(Span params, void *data) {
    HostRequest *self = data;
    if (atomic_load(&self->withdrawn) || self->parking || params.size > MAX_PROGRESS_BYTES)
        return;
    g_autoptr(GString) ours = g_string_new("{");
    write_span(ours, "progressToken", span_get(self->meta, "progressToken"));
    write_members(ours, params, NAMES("progressToken"));
    write_object_end(ours);
    g_autoptr(GString) line = message_request((Span){0}, "notifications/progress", span_of(ours->str));
    /* The backend's reply queues up behind its notices, outside the Budget, so they must not wait. */
    self->peer.send(line, SEND_OR_DROP, self->peer.data);
}

static Message *relay_question(const char *method, Span params, Deadline deadline, void *data,
                               GError **error) {
    HostRequest *self = data;
    return request_is_modern(self)
               ? parking_ask(self, method, params, deadline, error)
               : question_ask(self->requests, &self->peer, method, params, deadline, &self->cancel, error);
}

HostLink request_link(HostRequest *request) {
    const Peer *peer = &request->peer;
    SpanType token = span_type(span_get(request->meta, "progressToken"));
    /* Of the methods that we relay, this is the one that may not end in `input_required`. */
    bool can_ask = request_is_modern(request)
                       ? !span_is_string(request->message->method, "completion/complete")
                       : peer->send && peer->conversation;
    Span elicitation = can_ask ? declared_elicitation(&peer->session) : (Span){0};
    bool roots = can_ask && request_is_modern(request) &&
                 capabilities_have_roots(span_get(request->meta, META_CAPABILITIES));
    return (HostLink){
        .progress = peer->send && (token == SPAN_STRING || token == SPAN_NUMBER) ? relay_progress : NULL,
        .ask = elicitation.data || roots ? relay_question : NULL,
        .data = request,
        .origin = peer->origin,
        .elicitation = elicitation,
        .roots = roots,
        .modern = request_is_modern(request)};
}
