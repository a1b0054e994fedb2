/* grep.h: the lines of a text that match a pattern.
 *
 * Threads: only in a query's own process (query_process.h), which is what bounds its time. */
#pragma once
#include "mcp/results/query.h"

/* A Perl-style expression that cannot take much memory to match. */
GRegex *grep_compile(const char *pattern, bool ignore_case, GError **error);
char *grep_run(const ResultQuery *query, const char *text, GError **error);
