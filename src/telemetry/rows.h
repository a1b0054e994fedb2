/* rows.h: events as rows of the store, and the end of their lives there. Both take a write transaction. */
#pragma once
#include "store/engine/sql.h"
#include "telemetry/queue.h"

#define LINK_SECONDS 3600 /* how long after a search an invoke is still put down to it */

enum { MAX_ROWS_KEPT = 200000 /* in each table */, MAX_ROWS_EXPIRED = 20000 /* from each, in one turn */ };

/* Also links each invoke to the caller's latest search that offered its tool, whichever is written first. */
void rows_add(Sql *sql, const EventBatch *batch);
/* Deletes rows from before `cutoff`, and the oldest beyond `max_rows`. False if some are left for the next
 * turn, so that other writers are never kept waiting for long. */
bool rows_expire(Sql *sql, gint64 now, gint64 cutoff, gint64 max_rows);
