/* event.h: one search, invoke or route decision, once it has ended. It has no place for a tool's arguments or
 * result, so they cannot be recorded by mistake.
 *
 * Ownership: an Event borrows all that it points to. A copy is one block, for g_free. */
#pragma once
#include "catalog/scope.h"
#include "telemetry/trace.h"

typedef enum { EVENT_SEARCH, EVENT_INVOKE, EVENT_ROUTE, EVENT_KINDS } EventKind;

typedef struct {
    EventKind kind;
    Stated keep_request;  /* telemetry_record fills it in */
    Caller caller;        /* of a route decision, `preset` is the one chosen */
    const char *token_id; /* or NULL */
    const char *outcome;  /* a string constant; of a route decision, its `via` */
    gint64 micros;
    gint64 at;          /* when it began; telemetry_record fills it in */
    TraceContext trace; /* from telemetry_trace, or empty */

    const char *request; /* of a search or route decision */
    /* Of a search, the judge; of an invoke, the server. It labels a metric. */
    const char *label;
    const char *reason; /* of a route decision */
    /* NULL-terminated, or NULL. An invoke has one tool, or none if it named no known one. */
    const char *const *tools, *const *steps, *const *exclude;
    /* What a search would have offered but could not, each as "CAUSE:ID". The cause is `down`, `sign_in`,
     * `starting`, `held`, `broken` or `deny`. The id is a tool's, or a server's if it has listed none. */
    const char *const *blocked;

    bool failed, degraded;
    bool retry;   /* find_more_tools, or a search with `exclude` */
    bool widened; /* find_more_tools */
    bool is_cut;  /* the request or a step was too long; event_copy fills it in */

    /* An invoke's call to its backend, which is only ever a span. Its tool has the backend's own name. */
    bool to_backend;
    int port, rpc_error;
    const char *host; /* or NULL */

    gint64 routed_tokens, catalog_tokens;
    gint64 retrieval_micros, judge_micros;
} Event;

/* Long texts are cut. Sets `size` to the bytes that it takes. */
Event *event_copy(const Event *self, size_t *size);
size_t event_tool_count(const Event *self);
/* Never negative: a search of a tiny catalog saves nothing. */
gint64 event_tokens_saved(const Event *self);

typedef enum { STAGE_SEARCH, STAGE_RETRIEVAL, STAGE_JUDGE, STAGE_INVOKE, STAGE_ROUTE, STAGES } Stage;

const char *stage_name(Stage stage);
/* Negative if the event has no such stage. */
gint64 event_stage_micros(const Event *self, Stage stage);
