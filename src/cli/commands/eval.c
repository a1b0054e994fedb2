/* `switchboard eval`: scores the router on a suite. It needs no store, and starts no backend. */
#include "cli/command.h"

#include "base/log.h"
#include "eval/cases.h"
#include "eval/catalog.h"
#include "eval/report.h"
#include "eval/route_replay.h"
#include "eval/search.h"

#include <stdio.h>

/* Figures are for one mode, so cases that have no steps are left out unless all are sent bare. */
static GPtrArray *read_cases(const char *path, bool bare, GError **error) {
    g_autoptr(GPtrArray) cases = eval_cases_read(path, error);
    if (!cases)
        return NULL;
    if (cases->len == 0) {
        fail(error, SB_ERROR_INVALID, "%s has no cases", path);
        return NULL;
    }
    for (guint i = cases->len; !bare && i-- > 0;)
        if (!((const EvalCase *)cases->pdata[i])->steps)
            g_ptr_array_remove_index(cases, i);
    if (cases->len == 0) {
        fail(error, SB_ERROR_USAGE, "no case in %s has steps: use --bare", path);
        return NULL;
    }
    return g_steal_pointer(&cases);
}

static bool has_any(const Scope *scope, char *const *ids) {
    const Server *server = NULL;
    for (; *ids; ids++)
        if (scope_tool(scope, *ids, &server))
            return true;
    return false;
}

static void warn_of_impossible(const Scope *scope, const GPtrArray *cases) {
    for (guint c = 0; c < cases->len; c++) {
        const EvalCase *labels = cases->pdata[c];
        for (guint n = 0; n < labels->needs->len; n++)
            if (!has_any(scope, labels->needs->pdata[n])) {
                log_warn("case '%s' needs a tool that is not in the catalog", labels->id);
                break;
            }
    }
}

static char *evaluate(const Invocation *invocation, bool bare, bool misses, GError **error) {
    g_autoptr(Config) config = config_load(invocation->config_path, error);
    g_autoptr(GPtrArray) cases = config ? read_cases(invocation->args[1], bare, error) : NULL;
    if (!cases)
        return NULL;
    g_autoptr(Models) models =
        models_new(&(ModelsOptions){.folder = config->settings.model_dir, .progress = true});
    /* Figures from the fallback would pass for the router's own, so a missing model is an error here. */
    const ModelSet *set = models_require(models, "cannot evaluate without the model", error);
    g_autoptr(Catalog) catalog = set ? eval_catalog_read(invocation->args[0], config, set, error) : NULL;
    if (!catalog)
        return NULL;
    g_autoptr(Scope) scope = scope_new(catalog, &(Caller){0});
    g_autoptr(Router) router = router_new(models);
    warn_of_impossible(scope, cases);
    if (config->llm.configured)
        log_info("the config's LLM, %s, takes part", config->llm.model);
    return eval_search(router, scope, cases, bare, misses);
}

static bool eval(Invocation *invocation, GError **error) {
    gboolean bare = FALSE, misses = FALSE;
    const GOptionEntry options[] = {
        {"bare", 0, 0, G_OPTION_ARG_NONE, &bare, "Send every request without its steps", NULL},
        {"misses", 0, 0, G_OPTION_ARG_NONE, &misses, "List the cases that fail", NULL},
        {0},
    };
    if (!invocation_parse(invocation, options, 2, 2, error))
        return false;
    if (replay_recognises(invocation->args[1]))
        return replay_run(&(ReplayOptions){invocation->config_path, invocation->args[0], invocation->args[1],
                                           invocation->json},
                          error);
    g_autofree char *report = evaluate(invocation, bare, misses, error);
    if (!report)
        return false;
    if (invocation->json)
        puts(report);
    else
        eval_report_print(span_of(report));
    return true;
}

const Command eval_commands[] = {
    {"eval", "CATALOG CASES", "Measure accuracy, ranking and latency on a suite", eval, true},
    {0},
};
