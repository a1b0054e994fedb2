/* explain_cases CATALOG CASES: prints the router's answer and explanation for each case, a line each.
 * training/ranker.py learns from these, so the ranker is fitted to the very features that serve. */
#include "router/router.h"
#include "support/scope_fixture.h"

#include <stdio.h>
#include <string.h>

static Span parse(const char *text) {
    g_autoptr(GError) error = NULL;
    Span value = {0};
    span_parse(text, strlen(text), &value, &error);
    g_assert_no_error(error);
    return value;
}

static void explain(Router *router, const Scope *scope, Span row) {
    g_autofree char *request = span_string(span_get(row, "request"));
    g_autoptr(GPtrArray) steps = g_ptr_array_new_with_free_func(g_free);
    for (SpanIter it = span_iter(span_get(row, "steps")); span_next(&it);)
        g_ptr_array_add(steps, span_string(it.value));
    g_ptr_array_add(steps, NULL);
    Query query = {.request = request,
                   .steps = span_get(row, "steps").data ? (char *const *)steps->pdata : NULL,
                   .flags = {true, true},
                   .explain = true};
    g_autoptr(Answer) answer = router_find(router, scope, &query);
    g_autofree char *json = answer_json(answer);
    printf("{\"answer\":%s,\"explanation\":%s}\n", json, answer->explanation);
}

int main(int argc, char **argv) {
    g_autofree char *catalog = NULL;
    g_autofree char *cases = NULL;
    if (argc != 3 || !g_file_get_contents(argv[1], &catalog, NULL, NULL) ||
        !g_file_get_contents(argv[2], &cases, NULL, NULL)) {
        fputs("usage: explain_cases CATALOG CASES\n", stderr);
        return 2;
    }
    g_autoptr(Models) models = models_new(&(ModelsOptions){.progress = true});
    const ModelSet *loaded = models_wait(models, NO_DEADLINE);
    if (!loaded)
        return 1;
    g_autoptr(Scope) scope = fixture_scope(parse(catalog), "{}", loaded);
    g_autoptr(Router) router = router_new(models);
    g_auto(GStrv) lines = g_strsplit(cases, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            explain(router, scope, parse(*line));
    return 0;
}
