/* measure_cases CATALOG CASES: prints the names of the judge's features, and then for each case a line with
 * every search's candidates and their features. training/ranker.py learns from these, so the judge is fitted
 * to the very features that serve. */
#include "base/json/writer.h"
#include "router/features.h"
#include "router/plan.h"
#include "support/scope_fixture.h"

#include <stdio.h>

static void write_search(GString *out, const Search *search) {
    write_object(out, NULL);
    write_string(out, "text", search->phrase->text);
    write_array(out, "candidates");
    for (guint i = 0; i < search->candidates->len; i++) {
        const Candidate *candidate = search_candidate(search, i);
        write_object(out, NULL);
        write_string(out, "tool", candidate->tool->id);
        write_double(out, "retrieval", candidate->retrieval);
        write_bool(out, "named", candidate->named);
        g_autofree char *features =
            g_base64_encode((const guchar *)candidate->features, sizeof candidate->features);
        write_string(out, "features", features);
        write_object_end(out);
    }
    write_array_end(out);
    write_object_end(out);
}

static void measure(const Scope *scope, const ModelSet *models, const Ranker *ranker, Span row) {
    g_autofree char *request = span_string(span_get(row, "request"));
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(g_free);
    for (SpanIter it = span_iter(span_get(row, "steps")); span_next(&it);)
        g_ptr_array_add(steps, span_string(it.value));
    g_ptr_array_add(steps, NULL);
    g_autoptr(Plan) plan =
        plan_new(scope, &(Query){.request = request}, (char **)steps->pdata, models, ranker);
    g_autoptr(GString) out = g_string_new("{");
    write_double(out, "vague", plan_search(plan, 0)->vague);
    write_double(out, "chat", plan->request->intent[INTENT_CHAT]);
    write_array(out, "searches");
    for (guint i = 0; i < plan->searches->len; i++)
        write_search(out, plan_search(plan, i));
    write_array_end(out);
    write_object_end(out);
    puts(out->str);
}

int main(int argc, char **argv) {
    g_autofree char *catalog = NULL;
    g_autofree char *cases = NULL;
    if (argc != 3 || !g_file_get_contents(argv[1], &catalog, NULL, NULL) ||
        !g_file_get_contents(argv[2], &cases, NULL, NULL)) {
        fputs("usage: measure_cases CATALOG CASES\n", stderr);
        return 2;
    }
    g_autoptr(Models) models = models_new(&(ModelsOptions){.progress = true});
    const ModelSet *loaded = models_wait(models, NO_DEADLINE);
    if (!loaded)
        return 1;
    g_autoptr(Scope) scope = fixture_scope(span_of(g_strstrip(catalog)), "{}", loaded);
    Ranker *ranker = ranker_new();
    for (Feature feature = 0; feature < FEATURE_COUNT; feature++)
        printf("%s%c", feature_name(feature), feature + 1 < FEATURE_COUNT ? ' ' : '\n');
    g_auto(GStrv) lines = g_strsplit(cases, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            measure(scope, loaded, ranker, span_of(*line));
    ranker_free(ranker);
    return 0;
}
