/* query_process.h: runs a query in a short-lived copy of this program.
 *
 * A thread would not do. SQLite's limit on memory is for a whole process, so it would starve the store too,
 * and one call of instr() or replace() can run for hours without heeding an interrupt. The process is given
 * the one result, and opens neither the store nor its key.
 *
 * Threads: any; it blocks. */
#pragma once
#include "base/cancel.h"
#include "mcp/results/query.h"

/* The program's one argument, when it is to be such a process. */
#define QUERY_PROCESS_ARGUMENT "--query-process"

/* The answer, which the caller frees. The error is worded for a model. */
char *query_process_run(const ResultQuery *query, Span result, Cancel *cancel, GError **error);
/* The other end. Returns the exit status. */
int query_process_main(void);
