#include "eval/search.h"

#include "base/json/writer.h"
#include "eval/bm25_baseline.h"

#include <math.h>

/* What only our own router's answers tell. */
typedef struct {
    double *millis, *retrieval_millis; /* one for each case */
    size_t chars, contested, llm_judged, degraded;
} Costs;

static GStrv ids_of(const GArray *hits) {
    GStrv ids = g_new0(char *, hits->len + 1);
    for (guint i = 0; i < hits->len; i++)
        ids[i] = g_strdup(g_array_index(hits, Hit, i).tool->id);
    return ids;
}

static GStrv alternative_ids(const Answer *answer) {
    GStrv ids = g_new0(char *, answer->alternatives->len + 1);
    for (guint i = 0; i < answer->alternatives->len; i++)
        ids[i] = g_strdup(g_array_index(answer->alternatives, Alternative, i).hit.tool->id);
    return ids;
}

/* The time includes writing both forms of the result, as a host's search does. */
static EvalResult search(Router *router, const Scope *scope, const Query *query, size_t index, Costs *costs) {
    gint64 start = g_get_monotonic_time();
    g_autoptr(Answer) answer = router_find(router, scope, query);
    g_autofree char *text = answer_text(answer);
    g_free(answer_json(answer));
    costs->millis[index] = (double)(g_get_monotonic_time() - start) / 1e3;
    costs->retrieval_millis[index] = (double)answer->retrieval_micros / 1e3;
    costs->chars += (size_t)g_utf8_strlen(text, -1);
    costs->contested += answer->contested;
    costs->llm_judged += answer->judge == JUDGE_LLM;
    costs->degraded += answer->degraded;
    return (EvalResult){ids_of(answer->hits), ids_of(answer->ranking), answer->outcome == OUTCOME_CLARIFY,
                        alternative_ids(answer)};
}

static void write_costs(GString *out, const Costs *costs, size_t cases, size_t catalog_chars) {
    write_double(out, "tokens", (double)costs->chars / (double)cases / CHARS_PER_TOKEN);
    write_double(out, "saved",
                 catalog_chars ? 1 - (double)costs->chars / (double)cases / (double)catalog_chars : NAN);
    write_double(out, "p50_ms", eval_percentile(costs->millis, cases, 50));
    write_double(out, "p95_ms", eval_percentile(costs->millis, cases, 95));
    write_double(out, "retrieval_p50_ms", eval_percentile(costs->retrieval_millis, cases, 50));
    write_double(out, "contested", (double)costs->contested / (double)cases);
    write_double(out, "llm_judged", (double)costs->llm_judged / (double)cases);
    write_double(out, "degraded", (double)costs->degraded / (double)cases);
}

static void write_miss(GString *out, const EvalCase *labels, const EvalResult *result) {
    write_object(out, NULL);
    write_string(out, "id", labels->id);
    write_string(out, "kind", labels->kind);
    write_string(out, "request", labels->request);
    write_list(out, "tools", result->tools);
    write_list(out, "alternatives", result->alternatives);
    write_bool(out, "enough", eval_is_enough(labels, result->tools, result->alternatives));
    write_bool(out, "clarify", result->clarify);
    write_object_end(out);
}

static void write_baseline(GString *out, const Scope *scope, const GPtrArray *cases, bool bare) {
    g_autoptr(Bm25Baseline) keywords = bm25_baseline_new(scope);
    g_auto(EvalTally) tally = {0};
    for (guint i = 0; i < cases->len; i++) {
        const EvalCase *labels = cases->pdata[i];
        g_auto(EvalResult) result =
            bm25_baseline_search(keywords, labels->request, bare ? NULL : labels->steps);
        eval_tally_add(&tally, labels, &result);
    }
    write_object(out, "keyword_baseline");
    eval_tally_write(&tally, out);
    write_object_end(out);
}

static size_t count_tools(const Scope *scope) {
    size_t count = 0;
    for (size_t i = 0; i < scope->count; i++)
        count += scope->servers[i]->listing->count;
    return count;
}

char *eval_search(Router *router, const Scope *scope, const GPtrArray *cases, bool bare, bool misses) {
    g_autofree double *millis = g_new(double, cases->len);
    g_autofree double *retrieval_millis = g_new(double, cases->len);
    Costs costs = {.millis = millis, .retrieval_millis = retrieval_millis};
    g_auto(EvalTally) tally = {0};
    g_autoptr(GString) missed = g_string_new(NULL);
    write_array(missed, NULL);
    for (guint i = 0; i < cases->len; i++) {
        const EvalCase *labels = cases->pdata[i];
        Query query = {
            .request = labels->request, .steps = bare ? NULL : labels->steps, .conversation = "eval"};
        g_auto(EvalResult) result = search(router, scope, &query, i, &costs);
        if (!eval_tally_add(&tally, labels, &result))
            write_miss(missed, labels, &result);
    }
    write_array_end(missed);

    GString *out = g_string_new(NULL);
    write_object(out, NULL);
    write_int(out, "cases", cases->len);
    write_string(out, "mode", bare ? "bare" : "steps");
    write_int(out, "tools", (gint64)count_tools(scope));
    eval_tally_write(&tally, out);
    write_costs(out, &costs, cases->len, scope->prompt_chars);
    write_baseline(out, scope, cases, bare);
    if (misses)
        write_span(out, "misses", span_of(missed->str));
    write_object_end(out);
    return g_string_free(out, FALSE);
}
