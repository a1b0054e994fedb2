/* search.h: puts a suite's cases to the router that serves, and to the keyword baseline. */
#pragma once
#include "router/router.h"

/* The report, as one JSON object for g_free(). `cases` holds at least one EvalCase. With `misses`, the report
 * lists the cases that failed. */
char *eval_search(Router *router, const Scope *scope, const GPtrArray *cases, bool bare, bool misses);
