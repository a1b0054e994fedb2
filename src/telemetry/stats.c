#include "telemetry/stats.h"

#include "base/json/writer.h"
#include "telemetry/counts.h"
#include "telemetry/recent.h"

enum { HOUR = 3600, MOST_STEPS = 60, FEWEST_STEPS = 24 };

typedef struct {
    const char *name;
    gint64 step; /* seconds */
    gint64 steps;
} Range;

static const Range ranges[] = {
    {"10m", 10, 60}, {"1h", 60, 60}, {"24h", HOUR, 24}, {"7d", 14400, 42}, {"30d", 43200, 60},
};

static Range whole_range(Sql *sql, gint64 now) {
    gint64 oldest = counts_oldest(sql);
    gint64 first = oldest ? MIN(oldest, now) : now;
    gint64 step = ((now - first) / HOUR / MOST_STEPS + 1) * HOUR;
    return (Range){"all", step, MAX(now / step - first / step + 1, FEWEST_STEPS)};
}

static bool choose_range(Sql *sql, const char *name, gint64 now, Range *range, GError **error) {
    if (!name || g_str_equal(name, "all")) {
        *range = whole_range(sql, now);
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        *range = ranges[i];
        if (g_str_equal(name, range->name))
            return true;
    }
    return fail(error, SB_ERROR_INVALID, "`range` must be 10m, 1h, 24h, 7d, 30d or all");
}

static void write_totals(GString *out, const Tally *total) {
    for (Count count = 0; count < COUNTS; count++)
        write_int(out, count_name(count), total->counts[count]);
    write_object(out, "latency_ms");
    for (Stage stage = 0; stage < STAGES; stage++) {
        write_object(out, stage_name(stage));
        write_double(out, "p50", tally_quantile(total, stage, 0.5));
        write_double(out, "p95", tally_quantile(total, stage, 0.95));
        write_double(out, "p99", tally_quantile(total, stage, 0.99));
        write_object_end(out);
    }
    write_object_end(out);
}

static void write_series(GString *out, gint64 from, const Range *range, const Tally *steps) {
    write_object(out, "series");
    write_int(out, "from", from);
    write_int(out, "step", range->step);
    for (Count count = 0; count < COUNTS; count++) {
        write_array(out, count_name(count));
        for (gint64 i = 0; i < range->steps; i++)
            write_int(out, NULL, steps[i].counts[count]);
        write_array_end(out);
    }
    write_object(out, "p50_ms");
    for (Stage stage = 0; stage < STAGES; stage++) {
        write_array(out, stage_name(stage));
        for (gint64 i = 0; i < range->steps; i++)
            write_double(out, NULL, tally_quantile(&steps[i], stage, 0.5));
        write_array_end(out);
    }
    write_object_end(out);
    write_object_end(out);
}

bool stats_write(Store *store, const char *range_name, GString *out, GError **error) {
    gint64 now = g_get_real_time() / G_USEC_PER_SEC;
    g_autoptr(Sql) sql = store_snapshot(store);
    Range range;
    if (!choose_range(sql, range_name, now, &range, error))
        return false;
    gint64 from = (now / range.step + 1 - range.steps) * range.step;
    g_autofree Tally *steps = g_new0(Tally, range.steps);
    Tally total = {0};
    counts_read(sql, from, range.step, steps, (size_t)range.steps, &total);
    write_string(out, "range", range.name);
    write_int(out, "now", now);
    write_totals(out, &total);
    write_series(out, from, &range, steps);
    recent_write(sql, store_project(store), from * G_USEC_PER_SEC, out);
    return sql_finish(sql, error);
}
