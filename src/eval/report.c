#include "eval/report.h"

#include "base/text.h"

#include <stdio.h>

#define LABEL "%-24s"

static void print_figure(Span figure) {
    if (span_type(figure) == SPAN_NUMBER)
        printf("%12.3f", span_number(figure, 0));
    else
        printf("%12s", "-");
}

static void print_row(const char *label, Span ours, Span baseline) {
    printf(LABEL, label);
    print_figure(ours);
    print_figure(baseline);
    putchar('\n');
}

static void print_kinds(Span ours, Span baseline) {
    SpanIter theirs = span_iter(baseline); /* the same kinds, in the same order */
    for (SpanIter it = span_iter(ours); span_next(&it) && span_next(&theirs);) {
        g_autofree char *kind = span_string(it.key);
        g_autofree char *printable = text_printable(kind);
        g_autofree char *label = g_strconcat("  ", printable, NULL);
        print_row(label, it.value, theirs.value);
    }
}

static void print_miss(Span miss) {
    g_autofree char *id = span_string(span_get(miss, "id"));
    g_autofree char *line = g_strdup_printf(
        "%s: %.*s -> %.*s%s%s", id, SPAN_ARG(span_get(miss, "request")), SPAN_ARG(span_get(miss, "tools")),
        span_is_true(span_get(miss, "clarify")) ? " and a question" : "",
        span_is_false(span_get(miss, "enough")) ? ", which is not enough" : "");
    g_autofree char *printable = text_printable(line);
    puts(printable);
}

void eval_report_print(Span report) {
    static const struct {
        const char *key, *label;
    } rows[] = {
        {"padding", "padding"},
        {"recall@1", "recall@1"},
        {"recall@3", "recall@3"},
        {"recall@5", "recall@5"},
        {"recall@10", "recall@10"},
        {"ndcg@5", "nDCG@5"},
        {"tokens", "tokens an answer"},
        {"saved", "tokens saved"},
        {"p50_ms", "search p50, ms"},
        {"p95_ms", "search p95, ms"},
        {"retrieval_p50_ms", "retrieval p50, ms"},
        {"contested", "contested"},
        {"llm_judged", "judged by the LLM"},
        {"degraded", "degraded"},
    };
    for (SpanIter it = span_iter(span_get(report, "misses")); span_next(&it);)
        print_miss(it.value);
    Span baseline = span_get(report, "keyword_baseline");
    printf("%.*s cases, %s, on %.*s tools\n\n", SPAN_ARG(span_get(report, "cases")),
           span_is_string(span_get(report, "mode"), "bare") ? "bare" : "with steps",
           SPAN_ARG(span_get(report, "tools")));
    printf(LABEL "%12s%12s\n", "", "Switchboard", "keywords");
    print_row("one search is enough", span_get(report, "enough"), span_get(baseline, "enough"));
    print_row("wrongly refused", span_get(report, "refused"), span_get(baseline, "refused"));
    print_row("strict accuracy", span_get(report, "strict"), span_get(baseline, "strict"));
    print_kinds(span_get(report, "by_kind"), span_get(baseline, "by_kind"));
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        print_row(rows[i].label, span_get(report, rows[i].key), span_get(baseline, rows[i].key));
}
