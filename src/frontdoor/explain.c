#include "frontdoor/explain.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "frontdoor/choice.h"

enum { SOURCES_SHOWN = 8, QUOTED_CHARS = 70 };

static const char *const need_names[NEED_COUNT] = {"general",  "coding",  "review",
                                                   "research", "explore", "data"};

typedef struct {
    size_t place;
    float chance;
} Rank;

static int likeliest_first(const void *a, const void *b) {
    const Rank *left = a, *right = b;
    return (left->chance < right->chance) - (left->chance > right->chance);
}

static GArray *rank(const RouteDecision *decision, bool sources) {
    const Menu *menu = &decision->menu;
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(Rank));
    for (size_t i = 0; i < (sources ? menu->reachable_count : menu->offered_count); i++) {
        Rank each = {i,
                     sources ? decision->scores->sources[i].share : choice_total(menu, decision->scores, i)};
        g_array_append_val(ranks, each);
    }
    g_array_sort(ranks, likeliest_first);
    return ranks;
}

static void write_preset(GString *out, const RouteDecision *decision, Rank at) {
    const PresetScore *score = &decision->scores->presets[at.place];
    write_object(out, NULL);
    write_string(out, "preset", decision->menu.offered[at.place]->name);
    write_double(out, "chance", at.chance);
    write_double(out, "from_sources", at.chance - score->chance);
    write_bool(out, "ruled_out_as_writer", score->only_reads);
    write_string(out, "rewords", score->rewords);
    write_string(out, "nearest", score->nearest);
    if (score->nearest)
        write_double(out, "cosine", score->cosine);
    write_object_end(out);
}

static void write_source(GString *out, const RouteDecision *decision, Rank at) {
    const DataSource *source = &decision->menu.sources[at.place];
    const SourceScore *score = &decision->scores->sources[at.place];
    write_object(out, NULL);
    write_string(out, "server", source->server);
    write_string(out, "preset", source->receiver->name);
    write_double(out, "chance", score->chance);
    write_double(out, "share", score->share);
    write_double(out, "bar", score->bar);
    write_bool(out, "listed", source->listing != NULL);
    write_bool(out, "named", score->named);
    write_bool(out, "has_evidence", score->has_evidence);
    write_bool(out, "public", score->public_chance > IS_PUBLIC);
    if (source->head)
        write_double(out, "head_cosine", score->head_cosine);
    if (score->tool) {
        write_string(out, "tool", score->tool->name);
        write_double(out, "tool_cosine", score->tool_cosine);
    }
    write_object_end(out);
}

void route_explanation_write(GString *out, const char *key, const RouteDecision *decision) {
    if (!decision->scores)
        return;
    g_autoptr(GArray) presets = rank(decision, false), sources = rank(decision, true);
    write_object(out, key);
    write_object(out, "reads_as");
    for (Need need = 0; need < NEED_COUNT; need++)
        write_double(out, need_names[need], decision->scores->reading.needs[need]);
    write_object_end(out);
    write_double(out, "asks_for_change", decision->scores->reading.change);
    write_double(out, "for_an_added_preset", decision->scores->reading.added);
    write_array(out, "presets");
    for (guint i = 0; i < presets->len; i++)
        write_preset(out, decision, g_array_index(presets, Rank, i));
    write_array_end(out);
    write_array(out, "sources");
    for (guint i = 0; i < sources->len; i++)
        write_source(out, decision, g_array_index(sources, Rank, i));
    write_array_end(out);
    write_object_end(out);
}

/* Names, examples and tools are other people's text. */
static void append_row(GString *out, const char *name, float chance, const GString *evidence) {
    g_autofree char *row =
        g_strdup_printf("  %.2f  %-18s%s", chance, name, evidence->str + MIN(evidence->len, 1));
    g_autofree char *printable = text_printable(g_strchomp(row));
    g_string_append_printf(out, "%s\n", printable);
}

static void append_preset(GString *out, const RouteDecision *decision, Rank at) {
    const Preset *preset = decision->menu.offered[at.place];
    const PresetScore *score = &decision->scores->presets[at.place];
    g_autoptr(GString) evidence = g_string_new(NULL);
    if (at.chance - score->chance >= 0.005F)
        g_string_append_printf(evidence, "; %.2f from its sources", at.chance - score->chance);
    if (score->rewords)
        g_string_append_printf(evidence, "; reads like the default %s", score->rewords);
    if (score->nearest) {
        g_autofree char *quoted = text_flatten(score->nearest, QUOTED_CHARS);
        g_string_append_printf(evidence, "; %s \"%s\" (%.2f)",
                               score->nearest == preset->description ? "description" : "example", quoted,
                               score->cosine);
    }
    if (score->only_reads)
        g_string_append(evidence, "; writes, and no change is asked for");
    else if (preset->credential == CREDENTIAL_WRITE)
        g_string_append(evidence, "; writes, so it needs a clear lead");
    append_row(out, preset->name, at.chance, evidence);
}

static void append_source(GString *out, const RouteDecision *decision, Rank at) {
    const DataSource *source = &decision->menu.sources[at.place];
    const SourceScore *score = &decision->scores->sources[at.place];
    g_autoptr(GString) evidence = g_string_new(source->listing ? "" : "; not listed yet");
    if (score->named)
        g_string_append(evidence, "; named in the request");
    if (source->head)
        g_string_append_printf(evidence, "; head (%.2f)", score->head_cosine);
    if (score->tool)
        g_string_append_printf(evidence, "; tool %s (%.2f)", score->tool->name, score->tool_cosine);
    if (score->public_chance > IS_PUBLIC)
        g_string_append(evidence, "; public data");
    if (!score->has_evidence && score->share >= score->bar)
        g_string_append(evidence, "; too little evidence to name it");
    append_row(out, source->server, at.chance, evidence);
}

char *route_explanation_text(const RouteDecision *decision) {
    if (!decision->scores)
        return g_strdup("The local classifier did not decide this, so there are no scores.\n");
    const DoorReading *reading = &decision->scores->reading;
    GString *out = g_string_new("The wording alone:");
    for (Need need = 0; need < NEED_COUNT; need++)
        g_string_append_printf(out, " %s %.2f,", need_names[need], reading->needs[need]);
    g_string_append_printf(out, " a change %.2f, an added preset's work %.2f\n\n", reading->change,
                           reading->added);
    g_string_append(out, "Presets, with cosines in brackets:\n");
    g_autoptr(GArray) presets = rank(decision, false), sources = rank(decision, true);
    for (guint i = 0; i < presets->len; i++)
        append_preset(out, decision, g_array_index(presets, Rank, i));
    if (sources->len)
        g_string_append_printf(out,
                               "\nSources, if the request is for one. The first may be named from %.2f:\n",
                               decision->scores->sources[g_array_index(sources, Rank, 0).place].bar);
    for (guint i = 0; i < MIN(sources->len, SOURCES_SHOWN); i++)
        append_source(out, decision, g_array_index(sources, Rank, i));
    if (sources->len > SOURCES_SHOWN)
        g_string_append_printf(out, "  and %u more, which --json shows\n", sources->len - SOURCES_SHOWN);
    return g_string_free(out, FALSE);
}
