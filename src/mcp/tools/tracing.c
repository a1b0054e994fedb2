#include "mcp/tools/tracing.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "base/url.h"
#include "mcp/tools/error_text.h"

#include <string.h>

enum { MAX_TRACESTATE_BYTES = 512 };

void trace_clear(Trace *self) {
    g_free(self->text);
}

/* A `tracestate` belongs to the `traceparent` that it came with, so it is kept only beside that one. */
static char *rewrite_meta(const HostRequest *request, const TraceContext *context, bool from_meta) {
    char traceparent[TRACEPARENT_SIZE];
    trace_format(context, traceparent);
    GString *out = g_string_new("{");
    write_members(out, request->meta, NAMES("traceparent", from_meta ? NULL : "tracestate"));
    write_string(out, "traceparent", traceparent);
    const char *state = !from_meta && *context->parent_id ? peer_header(&request->peer, "tracestate") : NULL;
    if (state && strlen(state) <= MAX_TRACESTATE_BYTES)
        write_string(out, "tracestate", state);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

static void note_request_id(TracedRequest *traced, Span id) {
    g_autofree char *text = span_type(id) == SPAN_STRING ? span_string(id) : g_strndup(id.data, id.size);
    g_strlcpy(traced->id, text ? text : "", sizeof traced->id);
}

static TracedRequest describe_request(const HostRequest *request) {
    static const char *const meta_tools[] = {"find_tools", "find_more_tools", "invoke", "invoke_read"};
    TracedRequest traced = {.revision = request->revision ? revision_name(request->revision) : NULL,
                            .transport = request->peer.header ? "tcp" : "pipe"};
    note_request_id(&traced, request->message->id);
    Span name = request_param(request, "name");
    for (size_t i = 0; i < G_N_ELEMENTS(meta_tools); i++)
        if (span_is_string(name, meta_tools[i]))
            traced.meta_tool = meta_tools[i];
    return traced;
}

Trace tracing_context(const HostRequest *request) {
    g_autofree char *stated = span_string(span_get(request->meta, "traceparent"));
    Trace self = {.meta = request->meta};
    bool from_meta = trace_parse(&self.context, stated);
    self.context = telemetry_trace(request->service->telemetry,
                                   from_meta ? stated : peer_header(&request->peer, "traceparent"));
    if (*self.context.span_id)
        self.context.request = describe_request(request);
    if (*self.context.span_id || (*self.context.trace_id && !from_meta)) {
        self.text = rewrite_meta(request, &self.context, from_meta);
        self.meta = span_of(self.text);
    }
    return self;
}

/* Users' own servers share one label, since a name or an address may tell whose it is. */
static const char *server_label(const Server *server) {
    return server->spec->tier == TIER_USER ? "(user)" : server->spec->id;
}

static const char *backend_outcome(const Message *response, const GError *error) {
    if (response)
        return response->error.data || span_is_true(span_get(response->result, "isError")) ? "tool_error"
                                                                                           : "ok";
    return error_is(error, SB_ERROR_CANCELLED) ? "cancelled"
           : call_may_have_run(error)          ? "broken"
                                               : "unreached";
}

void tracing_record_backend_call(Service *service, const ToolCall *call, const Server *server,
                                 const Tool *tool, const Message *response, const GError *error,
                                 gint64 micros) {
    const TraceContext *ours = call->trace ? &call->trace->context : NULL;
    if (!ours || !*ours->span_id)
        return;
    const ServerSpec *spec = server->spec;
    g_autofree char *name = span_string(span_get(tool->definition, "name"));
    Event event = {.kind = EVENT_INVOKE,
                   .to_backend = true,
                   .outcome = backend_outcome(response, error),
                   .rpc_error = response ? message_error_code(response) : 0,
                   .micros = micros,
                   .trace = *ours,
                   .label = server_label(server),
                   .tools = NAMES(name)};
    event.failed = !g_str_equal(event.outcome, "ok");
    memcpy(event.trace.parent_id, ours->span_id, sizeof ours->span_id);
    memcpy(event.trace.span_id, ours->client_span_id, sizeof ours->span_id);
    event.trace.request = (TracedRequest){.transport = spec->url ? "tcp" : "pipe"};
    if (response)
        note_request_id(&event.trace.request, response->id);
    g_autoptr(GUri) uri = spec->url && spec->tier != TIER_USER ? url_parse(spec->url) : NULL;
    if (uri) {
        int usual_port = g_str_equal(g_uri_get_scheme(uri), "https") ? 443 : 80;
        event.host = g_uri_get_host(uri);
        event.port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : usual_port;
    }
    telemetry_record_span(service->telemetry, &event);
}

void tracing_record_invoke(Service *service, const ToolCall *call, const Scope *scope, const Server *server,
                           const Tool *tool, InvokeOutcome outcome, gint64 micros) {
    g_autoptr(Catalog) current = scope ? NULL : ingest_catalog(service->ingest);
    Event event = {.kind = EVENT_INVOKE,
                   .caller = call->identity->caller,
                   .token_id = call->identity->token_id,
                   .outcome = invoke_outcome_name(outcome),
                   .failed = outcome != INVOKE_OK && outcome != INVOKE_INTERIM,
                   .micros = micros,
                   .trace = call->trace ? call->trace->context : (TraceContext){0},
                   .tools = NAMES(tool ? tool->id : NULL)};
    if (server)
        event.label = server_label(server);
    telemetry_record(service->telemetry, &(scope ? scope->catalog : current)->config->settings, &event);
}
