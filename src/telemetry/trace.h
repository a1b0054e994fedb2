/* trace.h: W3C trace context: where one piece of our work stands in a caller's trace.
 *
 * Ownership: plain values. */
#pragma once
#include <glib.h>
#include <stdbool.h>

enum { TRACEPARENT_SIZE = 56, TRACE_SAMPLED = 1 };

/* What a span says of the MCP request that it covers. The pointers are to constants, or NULL. */
typedef struct {
    char id[48]; /* JSON-RPC's, cut; or "" */
    const char *meta_tool, *revision;
    const char *transport; /* "pipe" or "tcp" */
} TracedRequest;

/* Ids are lower-case hex, and "" where there is none. */
typedef struct {
    char trace_id[33];
    char parent_id[17];
    char span_id[17];        /* ours; only while spans are exported */
    char client_span_id[17]; /* of the call to a backend that ours may make; the same */
    guint8 flags;
    TracedRequest request;
} TraceContext;

/* False, leaving `self` empty, for NULL or anything malformed. */
bool trace_parse(TraceContext *self, const char *traceparent);
/* Gives it span ids of its own, and a trace id if it has none. */
void trace_open_span(TraceContext *self);
/* What the next hop is told: our client span as its parent or, if we have none, our own parent. */
void trace_format(const TraceContext *self, char traceparent[TRACEPARENT_SIZE]);
/* From 0 to 1, and the same for every span of a trace. */
double trace_lot(const TraceContext *self);
