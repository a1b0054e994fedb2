/* rows.h: events as rows of the store, and the end of their lives there. Both take a write transaction. */
#pragma once
#include "base/batch_queue.h"
#include "store/engine/sql.h"
#include "telemetry/event.h"

#define LINK_SECONDS 3600 /* how long after a search an invoke is still put down to it */

enum { MAX_ROWS_KEPT = 200000 /* in each table */, MAX_ROWS_EXPIRED = 20000 /* from each, in one turn */ };

/* Also links each invoke to the caller's latest search that offered its tool, whichever is written first.
 * That is a plain count for the dashboard. Which text a call answers is a finer question: see
 * learning/labels.h. The rows are the store's project's, which keeps them for `retention` microseconds. */
void rows_add(Store *store, Sql *sql, const QueueBatch *batch, gint64 retention);
/* Deletes rows from before `cutoff`, unless another project still keeps them, and the oldest beyond
 * `max_rows`. False if some are left for the next turn, so that other writers are never kept waiting for
 * long. */
bool rows_expire(Store *store, Sql *sql, gint64 now, gint64 cutoff, gint64 max_rows);
