/* counts.h: sums over slots of time, written with each batch. Figures and plots are read from these, so their
 * cost does not grow with the traffic, and they stay whole when the oldest rows are deleted. */
#pragma once
#include "base/batch_queue.h"
#include "store/engine/sql.h"
#include "telemetry/event.h"

enum { FINE_SLOT_SECONDS = 10, FINE_KEPT_SECONDS = 2 * 3600, COARSE_SLOT_SECONDS = 3600 };

typedef enum {
    COUNT_FIND_CALLS,
    COUNT_FOUND,
    COUNT_NONE,
    COUNT_CLARIFY,
    COUNT_DEGRADED,
    COUNT_LLM_JUDGED,
    COUNT_TOOLS_RETURNED,
    COUNT_ROUTED_TOKENS,
    COUNT_CATALOG_TOKENS,
    COUNT_TOKENS_SAVED,
    COUNT_INVOKE_CALLS,
    COUNT_INVOKE_FAILURES,
    COUNT_ROUTE_CALLS,
    COUNT_DROPPED,
    COUNTS
} Count;

/* Latency is counted in bins that grow by 2^(1/4), from a microsecond to over an hour. */
enum { LATENCY_BINS = 128 };

typedef struct {
    gint64 counts[COUNTS];
    gint64 latency[STAGES][LATENCY_BINS];
} Tally;

const char *count_name(Count count);
/* In milliseconds; NAN if the stage never ran. */
double tally_quantile(const Tally *self, Stage stage, double quantile);

void counts_add(Sql *sql, const QueueBatch *batch);
/* Adds to `steps[i]` what happened in the i-th `step` seconds after `from`, and to `total` all of that. Both
 * are multiples of the slot's width, which is fine for a step of under an hour and else coarse. */
void counts_read(Sql *sql, gint64 from, gint64 step, Tally *steps, size_t count, Tally *total);
/* The start of the oldest coarse slot, in seconds; 0 if there is none. */
gint64 counts_oldest(Sql *sql);
void counts_expire(Sql *sql, gint64 now, gint64 cutoff); /* both in microseconds */
