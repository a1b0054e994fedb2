#include "router/explain.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "router/features.h"

enum { ROWS_SHOWN = 8 };

static void write_candidate(GString *out, const Candidate *candidate) {
    write_object(out, NULL);
    write_string(out, "tool_id", candidate->tool->id);
    write_double(out, "retrieval", candidate->retrieval);
    write_double(out, "fit", candidate->fit);
    write_double(out, "odds", candidate->odds);
    write_double(out, "likeness", candidate->likeness);
    write_double(out, "advice", candidate->advice);
    write_bool(out, "named", candidate->named);
    write_bool(out, "chosen", g_str_has_prefix(candidate->verdict, "chosen"));
    write_string(out, "verdict", candidate->verdict);
    write_object(out, "features");
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        write_double(out, feature_name(feature), candidate->features[feature]);
    write_object_end(out);
    write_object_end(out);
}

char *explain_plan(const Plan *plan, const Answer *answer) {
    GString *out = g_string_new("{");
    write_string(out, "judge", judge_kind_name(answer->judge));
    write_bool(out, "contested", answer->contested);
    write_double(out, "chat", plan->request->intent[INTENT_CHAT]);
    write_double(out, "vague", plan->request->intent[INTENT_VAGUE]);
    write_array(out, "searches");
    for (guint i = 0; i < plan->searches->len; i++) {
        const Search *search = plan_search(plan, i);
        write_object(out, NULL);
        write_string(out, "text", search->phrase->text);
        write_string(out, "kind",
                     search->phrase->is_step  ? "step"
                     : search->one_of_several ? "part"
                                              : "request");
        write_array(out, "candidates");
        for (guint c = 0; c < search->candidates->len; c++)
            write_candidate(out, search_candidate(search, c));
        write_array_end(out);
        write_object_end(out);
    }
    write_array_end(out);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

static char *printable_member(Span object, const char *key) {
    g_autofree char *text = span_string(span_get(object, key));
    return text_printable(text);
}

static void append_row(GString *out, Span candidate) {
    Span features = span_get(candidate, "features");
    g_autofree char *id = printable_member(candidate, "tool_id");
    g_autofree char *verdict = printable_member(candidate, "verdict");
    g_string_append_printf(out, "  %6.2f  %6.2f", span_number(span_get(candidate, "fit"), 0),
                           span_number(span_get(candidate, "odds"), 0));
    const Feature columns[] = {FEATURE_COSINE, FEATURE_ALIGNMENT, FEATURE_WORDS_COVERED};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        g_string_append_printf(out, "  %6.2f", span_number(span_get(features, feature_name(columns[i])), 0));
    bool elsewhere = span_number(span_get(features, feature_name(FEATURE_NAMES_OTHER)), 0) > 0.5 ||
                     span_number(span_get(features, feature_name(FEATURE_ASKS_STRANGER)), 0) > 0.5;
    g_string_append_printf(out, "  %-44s %s%s\n", id, verdict,
                           elsewhere ? " (another service is named)" : "");
}

char *answer_explanation_text(const Answer *self) {
    GString *out = g_string_new(NULL);
    Span all = span_of(self->explanation);
    for (SpanIter search = span_iter(span_get(all, "searches")); span_next(&search);) {
        g_autofree char *kind = printable_member(search.value, "kind");
        g_autofree char *text = printable_member(search.value, "text");
        g_string_append_printf(out, "%s: %s\n     fit    odds  cosine   align   words  tool\n", kind, text);
        SpanIter it = span_iter(span_get(search.value, "candidates"));
        for (int row = 0; row < ROWS_SHOWN && span_next(&it); row++)
            append_row(out, it.value);
    }
    if (all.data) {
        g_autofree char *judge = printable_member(all, "judge");
        g_string_append_printf(out,
                               "judge: %s%s; chat %.2f, vague %.2f; retrieval %.1f ms, judging %.1f ms\n",
                               judge, self->contested ? " (contested)" : "",
                               span_number(span_get(all, "chat"), 0), span_number(span_get(all, "vague"), 0),
                               (double)self->retrieval_micros / 1e3, (double)self->judge_micros / 1e3);
    }
    return g_string_free(out, FALSE);
}
