#include "telemetry/metrics.h"

#include "base/text.h"

static const gint64 bounds_micros[] = {100,     250,     500,     1000,     2500,    5000,
                                       10000,   25000,   50000,   100000,   250000,  500000,
                                       1000000, 2500000, 5000000, 10000000, 60000000};
#define BOUNDS G_N_ELEMENTS(bounds_micros)

typedef struct {
    EventKind kind;
    const char *outcome;
    const char *label; /* owned, in the table */
    guint64 count;
} Series;

typedef struct {
    guint64 buckets[BOUNDS + 1];
    gint64 micros;
} Histogram;

typedef struct {
    Histogram stages[STAGES];
    gint64 degraded, tools_returned, routed_tokens, catalog_tokens, tokens_saved;
} Sums;

struct Metrics {
    pthread_mutex_t lock; /* guards what follows */
    GHashTable *series;   /* a set; a member stays until the end, and only its count changes */
    Sums sums;
};

static guint series_hash(const void *key) {
    const Series *self = key;
    return (g_str_hash(self->label) * 31 + g_str_hash(self->outcome)) * 31 + self->kind;
}

static int series_compare(const void *first, const void *second) {
    const Series *a = first;
    const Series *b = second;
    int by_label = g_strcmp0(a->label, b->label);
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
           : by_label         ? by_label
                              : g_strcmp0(a->outcome, b->outcome);
}

static gboolean series_equal(const void *a, const void *b) {
    return series_compare(a, b) == 0;
}

static void series_free(void *data) {
    Series *self = data;
    g_free((char *)self->label);
    g_free(self);
}

Metrics *metrics_new(void) {
    Metrics *self = g_new0(Metrics, 1);
    pthread_mutex_init(&self->lock, NULL);
    self->series = g_hash_table_new_full(series_hash, series_equal, series_free, NULL);
    return self;
}

void metrics_free(Metrics *self) {
    g_hash_table_unref(self->series);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static Series *series_for_locked(Metrics *self, const Event *event) {
    const char *label = event->kind == EVENT_ROUTE ? event->caller.preset : event->label;
    Series key = {event->kind, event->outcome, label ? label : "", 0};
    Series *found = g_hash_table_lookup(self->series, &key);
    if (!found && g_hash_table_size(self->series) >= MAX_LABELLED_SERIES) {
        key.label = "(other)";
        found = g_hash_table_lookup(self->series, &key);
    }
    if (!found) {
        key.label = g_strdup(key.label);
        found = g_memdup2(&key, sizeof key);
        g_hash_table_add(self->series, found);
    }
    return found;
}

static void observe(Histogram *self, gint64 micros) {
    size_t bucket = 0;
    while (bucket < BOUNDS && micros > bounds_micros[bucket])
        bucket++;
    self->buckets[bucket]++;
    self->micros += micros;
}

void metrics_count(Metrics *self, const Event *event) {
    LOCK(&self->lock);
    series_for_locked(self, event)->count++;
    Sums *sums = &self->sums;
    for (Stage stage = 0; stage < STAGES; stage++) {
        gint64 micros = event_stage_micros(event, stage);
        if (micros >= 0)
            observe(&sums->stages[stage], micros);
    }
    if (event->kind != EVENT_SEARCH)
        return;
    sums->degraded += event->degraded;
    sums->tools_returned += (gint64)event_tool_count(event);
    sums->routed_tokens += event->routed_tokens;
    sums->catalog_tokens += event->catalog_tokens;
    sums->tokens_saved += event_tokens_saved(event);
}

void metric_declare(GString *out, const char *name, const char *type, const char *help) {
    g_string_append_printf(out, "# HELP switchboard_%s %s\n# TYPE switchboard_%s %s\n", name, help, name,
                           type);
}

static void append_label(GString *out, const char *name, const char *value) {
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_string_append_printf(out, "%s=\"", name);
    for (const char *c = valid; *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *c == '\n' ? 'n' : *c);
    }
    g_string_append_c(out, '"');
}

void metric_sample(GString *out, const char *name, const char *const *labels, double value) {
    g_string_append_printf(out, "switchboard_%s", name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        g_string_append_c(out, i ? ',' : '{');
        append_label(out, labels[i], labels[i + 1]);
    }
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(out, "%s %s\n", labels ? "}" : "",
                           g_ascii_formatd(number, sizeof number, "%.15g", value));
}

static void write_series(GString *out, GArray *all) {
    static const struct {
        const char *name, *label, *outcome, *help;
    } families[EVENT_KINDS] = {
        {"searches_total", "judge", "outcome", "Searches answered."},
        {"invokes_total", "server", "outcome", "Invokes ended."},
        {"routes_total", "preset", "via", "Decisions of the front door."},
    };
    g_array_sort(all, series_compare);
    guint i = 0;
    for (EventKind kind = 0; kind < EVENT_KINDS; kind++) {
        metric_declare(out, families[kind].name, "counter", families[kind].help);
        for (; i < all->len && g_array_index(all, Series, i).kind == kind; i++) {
            const Series *series = &g_array_index(all, Series, i);
            metric_sample(out, families[kind].name,
                          NAMES(families[kind].label, series->label, families[kind].outcome, series->outcome),
                          (double)series->count);
        }
    }
}

static void write_histogram(GString *out, const char *stage, const Histogram *histogram) {
    guint64 count = 0;
    for (size_t i = 0; i <= BOUNDS; i++) {
        char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";
        if (i < BOUNDS)
            g_ascii_formatd(bound, sizeof bound, "%g", (double)bounds_micros[i] / 1e6);
        count += histogram->buckets[i];
        metric_sample(out, "duration_seconds_bucket", NAMES("stage", stage, "le", bound), (double)count);
    }
    metric_sample(out, "duration_seconds_sum", NAMES("stage", stage), (double)histogram->micros / 1e6);
    metric_sample(out, "duration_seconds_count", NAMES("stage", stage), (double)count);
}

static void write_sums(GString *out, const Sums *sums) {
    const struct {
        const char *name, *help;
        gint64 value;
    } counters[] = {
        {"searches_degraded_total", "Searches that a fallback answered.", sums->degraded},
        {"tools_returned_total", "Tools that searches returned.", sums->tools_returned},
        {"routed_tokens_total", "Estimated tokens that searches returned.", sums->routed_tokens},
        {"catalog_tokens_total", "Estimated tokens of the callers' whole catalogs.", sums->catalog_tokens},
        {"tokens_saved_total", "Estimated tokens that searches saved.", sums->tokens_saved},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        metric_declare(out, counters[i].name, "counter", counters[i].help);
        metric_sample(out, counters[i].name, NULL, (double)counters[i].value);
    }
    metric_declare(out, "duration_seconds", "histogram", "Time taken, by stage.");
    for (Stage stage = 0; stage < STAGES; stage++)
        write_histogram(out, stage_name(stage), &sums->stages[stage]);
}

/* Copies, so that no request waits while text is formatted. */
static Sums take_snapshot(Metrics *self, GArray *series) {
    LOCK(&self->lock);
    GHashTableIter it;
    g_hash_table_iter_init(&it, self->series);
    for (void *member = NULL; g_hash_table_iter_next(&it, &member, NULL);)
        g_array_append_vals(series, member, 1);
    return self->sums;
}

void metrics_write(Metrics *self, GString *out) {
    g_autoptr(GArray) series = g_array_new(FALSE, FALSE, sizeof(Series));
    Sums sums = take_snapshot(self, series);
    write_series(out, series);
    write_sums(out, &sums);
}
