/* recent.h: what one project's latest rows show: misses, the tools most called, and route decisions. It reads
 * a bounded number of rows, however busy the router is. */
#pragma once
#include "store/engine/sql.h"

/* Writes "misses", "top_tools" and "routes" into an open JSON object. `from` is in microseconds. */
void recent_write(Sql *sql, const char *project, gint64 from, GString *out);
