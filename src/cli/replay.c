#include "cli/replay.h"

#include "base/text.h"
#include "base/writer.h"
#include "cli/replay_suite.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    size_t cases, passed;
} Count;

/* One decider's run through the suite. */
typedef struct {
    Count all;
    GTree *kinds;     /* kind, borrowed from the cases, to Count */
    size_t to_writer; /* cases that expect a preset with no write credential, and got one with */
    size_t fell_back; /* cases that the decider failed to answer */
    GArray *millis;
    GString *misses;
} Tally;

static void tally_clear(Tally *self) {
    g_tree_unref(self->kinds);
    g_array_unref(self->millis);
    g_string_free(self->misses, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tally, tally_clear)

static void note_miss(Tally *self, const ReplayCase *labels, const char *preset, const char *reason) {
    write_object(self->misses, NULL);
    write_string(self->misses, "id", labels->id);
    write_string(self->misses, "kind", labels->kind);
    write_string(self->misses, "request", labels->request);
    write_string(self->misses, "expected", labels->preset);
    write_string(self->misses, "source", labels->source);
    write_string(self->misses, "preset", preset);
    write_string(self->misses, "reason", reason);
    write_object_end(self->misses);
}

static void count(Tally *self, char *kind, bool passed) {
    Count *of_kind = g_tree_lookup(self->kinds, kind);
    if (!of_kind)
        g_tree_insert(self->kinds, kind, of_kind = g_new0(Count, 1));
    of_kind->cases++;
    of_kind->passed += passed;
    self->all.cases++;
    self->all.passed += passed;
}

static void play(Tally *self, Door *door, const Catalog *catalog, const ReplayCase *labels) {
    g_autoptr(GError) error = NULL;
    Inquiry inquiry = {labels->request, labels->user, labels->channel, .patient = true};
    gint64 start = g_get_monotonic_time();
    g_autoptr(Decision) decision = door_decide(door, catalog, &inquiry, &error);
    double millis = (double)(g_get_monotonic_time() - start) / 1e3;
    g_array_append_val(self->millis, millis);
    if (!decision) {
        count(self, labels->kind, false);
        note_miss(self, labels, NULL, error->message);
        return;
    }
    const Preset *expected = presets_find(&catalog->config->presets, labels->preset);
    bool passed =
        decision->preset == expected && (!labels->source || strstr(decision->reason, labels->source));
    count(self, labels->kind, passed);
    self->fell_back += decision->degraded;
    self->to_writer +=
        expected->credential != CREDENTIAL_WRITE && decision->preset->credential == CREDENTIAL_WRITE;
    if (!passed)
        note_miss(self, labels, decision->preset->name, decision->reason);
}

static void write_count(GString *out, const Count *self) {
    write_int(out, "cases", (gint64)self->cases);
    write_int(out, "passed", (gint64)self->passed);
    write_double(out, "accuracy", (double)self->passed / (double)self->cases);
}

static gboolean write_kind(void *kind, void *of_kind, void *out) {
    write_object(out, kind);
    write_count(out, of_kind);
    write_object_end(out);
    return FALSE;
}

static int compare_kinds(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    return strcmp(a, b);
}

static int compare_millis(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static void write_run(GString *out, Door *door, const Catalog *catalog, const GPtrArray *cases) {
    g_auto(Tally) tally = {.kinds = g_tree_new_full(compare_kinds, NULL, NULL, g_free),
                           .millis = g_array_new(FALSE, FALSE, sizeof(double)),
                           .misses = g_string_new("[")};
    for (guint i = 0; i < cases->len; i++)
        play(&tally, door, catalog, cases->pdata[i]);
    write_array_end(tally.misses);
    g_array_sort(tally.millis, compare_millis);

    write_object(out, catalog->config->llm.configured ? "llm" : "local");
    write_count(out, &tally.all);
    write_object(out, "kinds");
    g_tree_foreach(tally.kinds, write_kind, out);
    write_object_end(out);
    write_int(out, "readers_sent_to_writers", (gint64)tally.to_writer);
    write_int(out, "fell_back", (gint64)tally.fell_back);
    write_double(out, "p50_ms", g_array_index(tally.millis, double, cases->len / 2));
    write_double(out, "p95_ms", g_array_index(tally.millis, double, cases->len * 95 / 100));
    write_span(out, "misses", span_of(tally.misses->str));
    write_object_end(out);
}

static void print_count(const char *label, Span figures) {
    g_autofree char *printable = text_printable(label);
    printf("%-26s %.3f  %4.0f of %.0f\n", printable, span_number(span_get(figures, "accuracy"), 0),
           span_number(span_get(figures, "passed"), 0), span_number(span_get(figures, "cases"), 0));
}

static void print_miss(Span miss) {
    g_autoptr(GString) line = g_string_new("  miss");
    for (SpanIter it = span_iter(miss); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        g_string_append_printf(line, " %s=%.*s", key, SPAN_ARG(it.value));
    }
    g_autofree char *printable = text_printable(line->str);
    puts(printable);
}

static void print_run(const char *title, Span run) {
    if (!run.data)
        return;
    print_count(title, run);
    for (SpanIter it = span_iter(span_get(run, "kinds")); span_next(&it);) {
        g_autofree char *kind = span_string(it.key);
        g_autofree char *label = g_strconcat("  ", kind, NULL);
        print_count(label, it.value);
    }
    printf("  %.0f reading requests sent to a writing preset; %.0f fell back; p50 %.1f ms, p95 %.1f ms\n",
           span_number(span_get(run, "readers_sent_to_writers"), 0),
           span_number(span_get(run, "fell_back"), 0), span_number(span_get(run, "p50_ms"), 0),
           span_number(span_get(run, "p95_ms"), 0));
    for (SpanIter it = span_iter(span_get(run, "misses")); span_next(&it);)
        print_miss(it.value);
}

static bool replay(GString *report, const Invocation *invocation, Door *door, const Config *config,
                   GError **error) {
    g_autoptr(GPtrArray) cases = replay_cases_read(invocation->args[1], &config->presets, error);
    g_autoptr(Catalog) catalog = cases ? replay_sources_read(invocation->args[0], config, error) : NULL;
    if (catalog)
        write_run(report, door, catalog, cases);
    return catalog != NULL;
}

/* Figures from the default preset would pass for the classifier's own, so a missing model is an error here.
 */
static bool await_encoder(Models *models, GError **error) {
    g_autofree char *cause = NULL;
    if (models_wait(models, NO_DEADLINE) || models_state(models, &cause) == MODELS_READY)
        return true;
    return fail(error, SB_ERROR_FAILED, "cannot evaluate without the model: %s", cause);
}

bool replay_run(const Invocation *invocation, GError **error) {
    /* The config is read twice, so that one copy can be without its LLM. */
    g_autoptr(Config) config = config_load(invocation->config_path, error);
    g_autoptr(Config) local = config ? config_load(invocation->config_path, error) : NULL;
    if (!local)
        return false;
    local->llm.configured = false;
    g_autoptr(Models) models =
        models_new(&(ModelsOptions){.folder = config->settings.model_dir, .progress = true});
    g_autoptr(Door) door = door_new(models, provider_tiered_new());
    g_autoptr(GString) report = g_string_new("{");
    if (!await_encoder(models, error) || !replay(report, invocation, door, local, error) ||
        (config->llm.configured && !replay(report, invocation, door, config, error)))
        return false;
    write_object_end(report);
    if (invocation->json) {
        puts(report->str);
        return true;
    }
    print_run("local classifier", span_get(span_of(report->str), "local"));
    print_run("LLM", span_get(span_of(report->str), "llm"));
    return true;
}
