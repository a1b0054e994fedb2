/* tracing.h: hosts' calls as telemetry sees them, and their trace context on its way to a backend.
 *
 * Threads: any; nothing here waits. */
#pragma once
#include "mcp/request.h"
#include "mcp/tools/invoke.h"

struct Trace {
    TraceContext context;
    Span meta;  /* the request's `_meta`, with the context that a backend should continue */
    char *text; /* what that points into, if it had to change */
};
void trace_clear(Trace *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trace, trace_clear)

/* From `_meta` or, failing that, from the HTTP headers. */
Trace tracing_context(const HostRequest *request);
/* The client span. One of `response` and `error` is NULL. */
void tracing_record_backend_call(Service *service, const ToolCall *call, const Server *server,
                                 const Tool *tool, const Message *response, const GError *error,
                                 gint64 micros);
/* `scope`, `server` and `tool` are NULL if the call never got that far. */
void tracing_record_invoke(Service *service, const ToolCall *call, const Scope *scope, const Server *server,
                           const Tool *tool, InvokeOutcome outcome, gint64 micros);
