/* select.h: runs one SELECT over a result, and writes its answer as JSON.
 *
 * Threads: as database.h. */
#pragma once
#include "mcp/results/query.h"

/* {"columns": [...], "rows": [[...]]}, with a `note` if something is left out; or for QUERY_VALUE, the value.
 */
char *select_run(const ResultQuery *query, Span result, GError **error);
