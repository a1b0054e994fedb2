#include "telemetry/counts.h"

#include <math.h>

enum { BINS_PER_DOUBLING = 4, COLUMNS = 5 };

const char *count_name(Count count) {
    static const char *const names[COUNTS] = {
        "find_calls",   "found",           "none",          "clarify",        "degraded",
        "llm_judged",   "tools_returned",  "routed_tokens", "catalog_tokens", "tokens_saved",
        "invoke_calls", "invoke_failures", "route_calls",   "dropped"};
    return names[count];
}

static int bin_of(gint64 micros) {
    int bin = (int)(log2((double)MAX(micros, 1)) * BINS_PER_DOUBLING);
    return MIN(bin, LATENCY_BINS - 1);
}

double tally_quantile(const Tally *self, Stage stage, double quantile) {
    const gint64 *bins = self->latency[stage];
    gint64 total = 0;
    for (int bin = 0; bin < LATENCY_BINS; bin++)
        total += bins[bin];
    double rank = quantile * (double)total;
    for (int bin = 0; bin < LATENCY_BINS; bin++) {
        if (bins[bin] && rank <= (double)bins[bin])
            return exp2((bin + rank / (double)bins[bin]) / BINS_PER_DOUBLING) / 1e3;
        rank -= (double)bins[bin];
    }
    return NAN;
}

static void tally_search(gint64 *counts, const Event *event) {
    counts[COUNT_FIND_CALLS]++;
    for (Count outcome = COUNT_FOUND; outcome <= COUNT_CLARIFY; outcome++)
        counts[outcome] += g_str_equal(event->outcome, count_name(outcome));
    counts[COUNT_DEGRADED] += event->degraded;
    counts[COUNT_LLM_JUDGED] += g_strcmp0(event->label, "llm") == 0;
    counts[COUNT_TOOLS_RETURNED] += (gint64)event_tool_count(event);
    counts[COUNT_ROUTED_TOKENS] += event->routed_tokens;
    counts[COUNT_CATALOG_TOKENS] += event->catalog_tokens;
    counts[COUNT_TOKENS_SAVED] += event_tokens_saved(event);
}

static void tally_event(Tally *self, const Event *event) {
    if (event->kind == EVENT_SEARCH)
        tally_search(self->counts, event);
    self->counts[COUNT_INVOKE_CALLS] += event->kind == EVENT_INVOKE;
    self->counts[COUNT_INVOKE_FAILURES] += event->kind == EVENT_INVOKE && event->failed;
    self->counts[COUNT_ROUTE_CALLS] += event->kind == EVENT_ROUTE;
    for (Stage stage = 0; stage < STAGES; stage++) {
        gint64 micros = event_stage_micros(event, stage);
        if (micros >= 0)
            self->latency[stage][bin_of(micros)]++;
    }
}

static void add_row(GArray *values, gint64 width, gint64 slot, const char *name, int bin, gint64 amount) {
    const SqlValue row[COLUMNS] = {SQL_INT(width), SQL_INT(slot), SQL_TEXT(name), SQL_INT(bin),
                                   SQL_INT(amount)};
    if (amount)
        g_array_append_vals(values, row, COLUMNS);
}

static void write_tally(Sql *sql, gint64 width, gint64 slot, const Tally *tally) {
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    for (Count count = 0; count < COUNTS; count++)
        add_row(values, width, slot, count_name(count), 0, tally->counts[count]);
    for (Stage stage = 0; stage < STAGES; stage++)
        for (int bin = 0; bin < LATENCY_BINS; bin++)
            add_row(values, width, slot, stage_name(stage), bin, tally->latency[stage][bin]);
    sql_insert_rows(sql, "INSERT INTO telemetry_counts (width, slot, name, bin, amount)",
                    "ON CONFLICT (width, slot, name, bin)"
                    " DO UPDATE SET amount = telemetry_counts.amount + excluded.amount",
                    &g_array_index(values, SqlValue, 0), values->len / COLUMNS, COLUMNS);
}

static gint64 slot_of(gint64 micros, gint64 width) {
    return micros / G_USEC_PER_SEC / width * width;
}

/* An event counts when it ends. That is the queue's order, so each slot is one run of the batch. */
static void add_at_width(Sql *sql, const QueueBatch *batch, gint64 width) {
    Tally tally = {.counts[COUNT_DROPPED] = (gint64)batch->dropped};
    gint64 current = slot_of(g_get_real_time(), width);
    for (size_t i = 0; i < batch->count; i++) {
        const Event *event = batch->items[i];
        gint64 slot = slot_of(event->at + event->micros, width);
        if (slot != current) {
            write_tally(sql, width, current, &tally);
            tally = (Tally){0};
            current = slot;
        }
        tally_event(&tally, event);
    }
    write_tally(sql, width, current, &tally);
}

void counts_add(Sql *sql, const QueueBatch *batch) {
    add_at_width(sql, batch, FINE_SLOT_SECONDS);
    add_at_width(sql, batch, COARSE_SLOT_SECONDS);
}

static void tally_row(Tally *self, const char *name, gint64 bin, gint64 amount) {
    for (Stage stage = 0; stage < STAGES; stage++) {
        if (g_strcmp0(name, stage_name(stage)) == 0 && bin >= 0 && bin < LATENCY_BINS) {
            self->latency[stage][bin] += amount;
            return;
        }
    }
    for (Count count = 0; count < COUNTS; count++)
        if (g_strcmp0(name, count_name(count)) == 0)
            self->counts[count] += amount;
}

void counts_read(Sql *sql, gint64 from, gint64 step, Tally *steps, size_t count, Tally *total) {
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT (slot - ?2) / ?3, name, bin, CAST(SUM(amount) AS INTEGER) FROM telemetry_counts"
                  " WHERE width = ?1 AND slot >= ?2 GROUP BY 1, 2, 3",
                  SQL_INT(step < COARSE_SLOT_SECONDS ? FINE_SLOT_SECONDS : COARSE_SLOT_SECONDS),
                  SQL_INT(from), SQL_INT(step));
    while (sql_next(rows)) {
        /* Another replica's clock may be ahead. */
        size_t place = MIN((size_t)sql_int(rows, 0), count - 1);
        tally_row(&steps[place], sql_text(rows, 1), sql_int(rows, 2), sql_int(rows, 3));
        tally_row(total, sql_text(rows, 1), sql_int(rows, 2), sql_int(rows, 3));
    }
}

gint64 counts_oldest(Sql *sql) {
    return sql_query_int(sql, "SELECT MIN(slot) FROM telemetry_counts WHERE width = ?1",
                         SQL_INT(COARSE_SLOT_SECONDS));
}

void counts_expire(Sql *sql, gint64 now, gint64 cutoff) {
    const char *statement = "DELETE FROM telemetry_counts WHERE width = ?1 AND slot < ?2";
    gint64 fine_cutoff = MAX(cutoff, now - (gint64)FINE_KEPT_SECONDS * G_USEC_PER_SEC);
    sql_exec(sql, statement, SQL_INT(FINE_SLOT_SECONDS), SQL_INT(slot_of(fine_cutoff, FINE_SLOT_SECONDS)));
    sql_exec(sql, statement, SQL_INT(COARSE_SLOT_SECONDS), SQL_INT(slot_of(cutoff, COARSE_SLOT_SECONDS)));
}
