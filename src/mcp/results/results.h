/* results.h: a result that the caller asks to keep, or that is over `max_result_bytes`, stays here under a
 * handle, and none of it is lost. This is what invoke.h needs for that; references.h passes one on.
 *
 * Ownership: results are JSON, and the caller's to free.
 * Threads:   any; it blocks. */
#pragma once
#include "mcp/tools/invoke.h"

typedef struct {
    bool keep;
    size_t max_bytes; /* 0: no limit */
    bool pii;         /* the result is from a tool for personal data */
} Handling;

/* What the host gets in place of `result`: its outline, or that and its first page. NULL if it is to get the
 * result itself, which is also the way out if the store will not take it. */
char *results_hold_back(Service *service, const Identity *identity, Span result, Handling handling);

/* Whether this is `read_page` or `query_result`. */
bool results_has_tool(const char *tool_id);
char *results_call_tool(Service *service, const ToolCall *call, const char *tool_id, Span args,
                        Handling handling, GError **error);
