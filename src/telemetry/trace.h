/* trace.h: W3C trace context: where one piece of our work stands in a caller's trace.
 *
 * Ownership: plain values. */
#pragma once
#include <glib.h>
#include <stdbool.h>

enum { TRACEPARENT_SIZE = 56, TRACE_SAMPLED = 1 };

/* Ids are lower-case hex, and "" where there is none. */
typedef struct {
    char trace_id[33];
    char parent_id[17];
    char span_id[17]; /* ours; only while spans are exported */
    guint8 flags;
} TraceContext;

/* False, leaving `self` empty, for NULL or anything malformed. */
bool trace_parse(TraceContext *self, const char *traceparent);
/* Gives it a span id of its own, and a trace id if it has none. */
void trace_open_span(TraceContext *self);
/* What the next hop is told: our span as its parent or, if we have none, our own parent. */
void trace_format(const TraceContext *self, char traceparent[TRACEPARENT_SIZE]);
/* From 0 to 1, and the same for every span of a trace. */
double trace_lot(const TraceContext *self);
