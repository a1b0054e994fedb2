/* call.h: one request to a backend, and the ways back to the host that made it. */
#pragma once
#include "base/cancel.h"
#include "protocol/message.h"

/* The host's side of a call. Its functions run on the thread that made the call, and any may be NULL. */
typedef struct {
    /* `params` of a progress notification, still with the backend's `progressToken`. */
    void (*progress)(Span params, void *data);
    /* Puts a backend's request (`elicitation/create`) to the host and waits. Gives the host's response, or
     * NULL and the reason, which the backend is told at once. */
    Message *(*ask)(const char *method, Span params, Deadline deadline, void *data, GError **error);
    void *data;
    /* The same for calls of one host, or NULL. A stdio backend does not say which call a question belongs
     * to, so it is relayed only while all calls in flight have one origin. */
    const void *origin;
    Span elicitation; /* what the host declared under that capability; absent if nothing */
    bool roots;       /* a modern host that can be asked for them during this call */
    bool modern;      /* it takes an `input_required` result as it is */
} HostLink;

typedef struct {
    const char *method;
    Span params; /* an object without `_meta`, or absent */
    /* Members for `_meta`, such as `traceparent`. The protocol's own and `progressToken` are replaced. */
    Span meta;
    Span input_schema; /* of the tool called, for its `x-mcp-header` arguments */
    bool repeatable;   /* a list or a read, resent if the connection breaks. Never a tool call. */
    Cancel *cancel;
    HostLink host;
} Call;
