/* invoke.h: calls one tool of a backend. Every invoke passes through here, from any transport or command.
 *
 * Threads: any; it blocks. */
#pragma once
#include "auth/identity.h"
#include "mcp/budget.h"

typedef struct Trace Trace; /* tracing.h */

/* A call of an exposed tool. The host has seen the tool's own name, so its permissions stand in for the
 * flags. */
typedef struct {
    const char *tool_id;
    bool by_app;
} DirectCall;

typedef struct {
    const Identity *identity;
    Span arguments; /* of the meta-tool: `tool_id`, `args` and the flags; with `direct`, the tool's own */
    bool read_only; /* it is invoke_read */
    const DirectCall *direct; /* or NULL */
    Span meta;
    Span input_responses, request_state; /* of a modern host's repeated call */
    Cancel *cancel;
    HostLink host;
    const Trace *trace;  /* or NULL */
    const char *session; /* or NULL */
    Budget *budget;      /* or NULL */
} ToolCall;

typedef enum {
    INVOKE_OK,
    INVOKE_TOOL_ERROR, /* the backend answered with `isError` or a JSON-RPC error */
    INVOKE_INVALID,    /* the arguments were at fault */
    INVOKE_UNKNOWN,    /* no such tool in scope */
    INVOKE_WITHHELD,   /* by a gate, or by the person */
    INVOKE_UNREACHED,  /* the backend is down or needs sign-in; nothing ran */
    INVOKE_BROKEN,     /* no answer came, and it may have run */
    INVOKE_CANCELLED,
    INVOKE_INTERIM, /* the host must supply input and call again */
} InvokeOutcome;
const char *invoke_outcome_name(InvokeOutcome outcome);

typedef struct {
    InvokeOutcome outcome;
    Span json;  /* a tool's result: the backend's bytes, or an `isError` of ours */
    char *text; /* what that points into */
} ToolResult;
void tool_result_clear(ToolResult *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ToolResult, tool_result_clear)

ToolResult invoke_run(Service *service, const ToolCall *call);
