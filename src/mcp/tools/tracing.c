#include "mcp/tools/tracing.h"

#include "base/json/writer.h"
#include "base/text.h"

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

Trace tracing_context(const HostRequest *request) {
    g_autofree char *stated = span_string(span_get(request->meta, "traceparent"));
    Trace self = {.meta = request->meta};
    bool from_meta = trace_parse(&self.context, stated);
    self.context = telemetry_trace(request->service->telemetry,
                                   from_meta ? stated : peer_header(&request->peer, "traceparent"));
    if (*self.context.span_id || (*self.context.trace_id && !from_meta)) {
        self.text = rewrite_meta(request, &self.context, from_meta);
        self.meta = span_of(self.text);
    }
    return self;
}

void tracing_record_invoke(Service *service, const ToolCall *call, const Scope *scope, const Server *server,
                           const Tool *tool, InvokeOutcome outcome, gint64 micros) {
    static const char *const outcomes[] = {
        [INVOKE_OK] = "ok",           [INVOKE_TOOL_ERROR] = "tool_error", [INVOKE_INVALID] = "invalid",
        [INVOKE_UNKNOWN] = "unknown", [INVOKE_WITHHELD] = "withheld",     [INVOKE_UNREACHED] = "unreached",
        [INVOKE_BROKEN] = "broken",   [INVOKE_CANCELLED] = "cancelled",   [INVOKE_INTERIM] = "interim"};
    g_autoptr(Catalog) current = scope ? NULL : ingest_catalog(service->ingest);
    Event event = {.kind = EVENT_INVOKE,
                   .caller = call->identity->caller,
                   .token_id = call->identity->token_id,
                   .outcome = outcomes[outcome],
                   .failed = outcome != INVOKE_OK && outcome != INVOKE_INTERIM,
                   .micros = micros,
                   .trace = call->trace ? call->trace->context : (TraceContext){0},
                   .tools = NAMES(tool ? tool->id : NULL)};
    if (server)
        event.label = server->spec->tier == TIER_USER ? "(user)" : server->spec->id;
    telemetry_record(service->telemetry, &(scope ? scope->catalog : current)->config->settings, &event);
}
