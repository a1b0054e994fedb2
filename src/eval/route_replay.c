#include "eval/route_replay.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "eval/route_suite.h"
#include "eval/tally.h"
#include "frontdoor/choice.h"
#include "frontdoor/door.h"

#include <stdio.h>

/* One decider's run through the suite. */
typedef struct {
    EvalCounts counts;
    size_t to_writer;            /* cases that expect a preset with no write credential, and got one with */
    size_t fell_back;            /* cases that the decider failed to answer */
    size_t named, named_rightly; /* reasons that name a source; of those, with none that they should not */
    GArray *millis;
    GString *misses;
} Tally;

static void tally_clear(Tally *self) {
    eval_counts_clear(&self->counts);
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

/* Whether the reason names the source that it should, if any, and none that it should not. */
static bool credits_rightly(Tally *self, const ReplayCase *labels, const RouteDecision *decision) {
    bool right = false, wrong = false;
    for (size_t i = 0;
         decision->via != VIA_DIRECTIVE && decision->via != VIA_DEFAULT && i < decision->menu.reachable_count;
         i++) {
        const char *name = decision->menu.sources[i].server;
        if (!mentions_name(decision->reason, name))
            continue;
        /* To name "lake-eu" is not to name "lake" as well. */
        if (g_strcmp0(name, labels->source) == 0 || list_has(labels->also, name))
            right = true;
        else if (!labels->source || !mentions_name(labels->source, name) ||
                 !mentions_name(decision->reason, labels->source))
            wrong = true;
    }
    self->named += right || wrong;
    self->named_rightly += right && !wrong;
    return !wrong && (right || !labels->source);
}

static void play(Tally *self, Door *door, const Catalog *catalog, const ReplayCase *labels) {
    g_autoptr(GError) error = NULL;
    RouteRequest route = {labels->request, labels->user, labels->channel, .patient = true};
    gint64 start = g_get_monotonic_time();
    g_autoptr(RouteDecision) decision = door_decide(door, catalog, &route, &error);
    double millis = (double)(g_get_monotonic_time() - start) / 1e3;
    g_array_append_val(self->millis, millis);
    if (!decision) {
        eval_counts_add(&self->counts, labels->kind, false);
        note_miss(self, labels, NULL, error->message);
        return;
    }
    const Preset *expected = presets_find(&catalog->config->presets, labels->preset);
    bool passed = credits_rightly(self, labels, decision) && decision->preset == expected;
    eval_counts_add(&self->counts, labels->kind, passed);
    self->fell_back += decision->degraded;
    self->to_writer +=
        expected->credential != CREDENTIAL_WRITE && decision->preset->credential == CREDENTIAL_WRITE;
    if (!passed)
        note_miss(self, labels, decision->preset->name, decision->reason);
}

static void write_count(GString *out, const EvalCount *self) {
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

static void write_run(GString *out, Door *door, const Catalog *catalog, const GPtrArray *cases) {
    g_auto(Tally) tally = {.millis = g_array_new(FALSE, FALSE, sizeof(double)), .misses = g_string_new("[")};
    for (guint i = 0; i < cases->len; i++)
        play(&tally, door, catalog, cases->pdata[i]);
    write_array_end(tally.misses);
    double *millis = &g_array_index(tally.millis, double, 0);

    write_object(out, catalog->config->llm.configured ? "llm" : "local");
    write_count(out, &tally.counts.all);
    write_object(out, "kinds");
    g_tree_foreach(tally.counts.kinds, write_kind, out);
    write_object_end(out);
    write_int(out, "readers_sent_to_writers", (gint64)tally.to_writer);
    write_int(out, "sources_named", (gint64)tally.named);
    write_int(out, "sources_named_rightly", (gint64)tally.named_rightly);
    write_int(out, "fell_back", (gint64)tally.fell_back);
    write_double(out, "p50_ms", eval_percentile(millis, cases->len, 50));
    write_double(out, "p95_ms", eval_percentile(millis, cases->len, 95));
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
    printf("  %.0f of the %.0f reasons that name a source are right\n",
           span_number(span_get(run, "sources_named_rightly"), 0),
           span_number(span_get(run, "sources_named"), 0));
    printf("  %.0f reading requests sent to a writing preset; %.0f fell back; p50 %.1f ms, p95 %.1f ms\n",
           span_number(span_get(run, "readers_sent_to_writers"), 0),
           span_number(span_get(run, "fell_back"), 0), span_number(span_get(run, "p50_ms"), 0),
           span_number(span_get(run, "p95_ms"), 0));
    for (SpanIter it = span_iter(span_get(run, "misses")); span_next(&it);)
        print_miss(it.value);
}

static bool replay(GString *report, const ReplayOptions *options, Door *door, const Config *config,
                   const ModelSet *models, GError **error) {
    g_autoptr(GPtrArray) cases = replay_cases_read(options->cases_path, &config->presets, error);
    g_autoptr(Catalog) catalog =
        cases ? replay_sources_read(options->sources_path, config, models, error) : NULL;
    if (catalog)
        write_run(report, door, catalog, cases);
    return catalog != NULL;
}

bool replay_run(const ReplayOptions *options, GError **error) {
    /* The config is read twice, so that one copy can be without its LLM. */
    g_autoptr(Config) config = config_load(options->config_path, error);
    g_autoptr(Config) local = config ? config_load(options->config_path, error) : NULL;
    if (!local)
        return false;
    local->llm.configured = false;
    g_autoptr(Models) models =
        models_new(&(ModelsOptions){.folder = config->settings.model_dir, .progress = true});
    g_autoptr(Door) door = door_new(models, provider_tiered_new());
    g_autoptr(GString) report = g_string_new("{");
    /* Figures from the default preset would pass for the classifier's own, so the model is required. */
    const ModelSet *loaded = models_require(models, "cannot evaluate without the model", error);
    if (!loaded || !replay(report, options, door, local, loaded, error) ||
        (config->llm.configured && !replay(report, options, door, config, loaded, error)))
        return false;
    write_object_end(report);
    if (options->json) {
        puts(report->str);
        return true;
    }
    print_run("local classifier", span_get(span_of(report->str), "local"));
    print_run("LLM", span_get(span_of(report->str), "llm"));
    return true;
}
