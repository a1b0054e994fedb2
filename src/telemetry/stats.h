/* stats.h: what the store has recorded, from every process, as the dashboard's figures. The sums, which name
 * nobody and nothing, are the whole store's. The lists are its project's alone.
 *
 * Threads: any; it reads the store. */
#pragma once
#include "base/error.h"
#include "store/store.h"

/* Writes members into an open JSON object: docs/observability.md lists them. `range` is "10m", "1h", "24h",
 * "7d" or "30d", or "all" or NULL for all that is kept; any other is SB_ERROR_INVALID. */
bool stats_write(Store *store, const char *range, GString *out, GError **error);
