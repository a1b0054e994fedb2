/* `switchboard doctor` */
#include "base/json/writer.h"
#include "cli/doctor_checks.h"
#include "review/review.h"

#include <stdio.h>

#define DEFAULT_WAIT_SECONDS 60
#define FINDINGS_SHOWN 20

static const char *const level_names[] = {"ok", "warning", "problem"};

static guint count_level(const GPtrArray *checks, CheckLevel level) {
    guint count = 0;
    for (guint i = 0; i < checks->len; i++)
        count += ((const Check *)checks->pdata[i])->level == level;
    return count;
}

static void print_check(const Check *check) {
    g_autofree char *text =
        g_strconcat(check->subject ? check->subject : "", check->subject ? ": " : "", check->message, NULL);
    g_autofree char *shown = text_printable(text);
    printf("%-7s  %-7s  %s\n", level_names[check->level], check->area, shown);
    backend_table_print_stderr(check->stderr_tail, "                  ");
    g_autofree char *fix = check->fix ? text_printable(check->fix) : NULL;
    if (fix)
        printf("                  fix: %s\n", fix);
}

static void print_text(const GPtrArray *checks, bool all) {
    guint findings = 0;
    for (guint i = 0; i < checks->len; i++) {
        const Check *check = checks->pdata[i];
        if (!g_str_equal(check->area, "tools") || findings++ < FINDINGS_SHOWN || all)
            print_check(check);
    }
    if (findings > FINDINGS_SHOWN && !all)
        printf("... and %u more findings about tools, which --all shows.\n", findings - FINDINGS_SHOWN);
    printf("\nProblems: %u. Warnings: %u.\n", count_level(checks, CHECK_PROBLEM),
           count_level(checks, CHECK_WARNING));
}

static void print_json(const GPtrArray *checks, const char *report) {
    g_autoptr(GString) out = g_string_new("{");
    write_bool(out, "ok", !count_level(checks, CHECK_PROBLEM));
    write_array(out, "checks");
    for (guint i = 0; i < checks->len; i++) {
        const Check *check = checks->pdata[i];
        write_object(out, NULL);
        write_string(out, "area", check->area);
        write_string(out, "level", level_names[check->level]);
        write_string(out, "subject", check->subject);
        write_string(out, "message", check->message);
        write_string(out, "fix", check->fix);
        write_string(out, "stderr", check->stderr_tail);
        write_object_end(out);
    }
    write_array_end(out);
    write_span(out, "quality", span_of(report));
    printf("%s}\n", out->str);
}

/* Gives the report on the catalog's tools. */
static char *check_service(GPtrArray *checks, const Invocation *invocation, const char *user, double wait,
                           GError **error) {
    g_autoptr(Service) service = backend_table_open_service(invocation, error);
    if (!service)
        return NULL;
    HostAbilities abilities = sole_host_abilities(service->host);
    abilities.roots = abilities.probes = true;
    sole_host_declare(service->host, abilities);
    check_models(checks, service->models);
    g_autoptr(GPtrArray) statuses = backend_table_gather(service, user, true, wait, error);
    if (!statuses)
        return NULL;
    check_backends(checks, statuses);
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    check_rules(checks, catalog->config, statuses);
    check_presets(checks, service->models, &catalog->config->presets);
    check_llm(checks, &catalog->config->llm);
    char *report = review_analyse(service->store, catalog, error)
                       ? review_report(service->store, catalog, NULL, error)
                       : NULL;
    check_wants(checks, service->store, statuses);
    if (report)
        check_tools(checks, span_of(report));
    return report;
}

static bool run_doctor(Invocation *invocation, GError **error) {
    g_autofree char *user = NULL;
    double wait = DEFAULT_WAIT_SECONDS;
    gboolean all = FALSE;
    const GOptionEntry entries[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Show every finding about tools", NULL},
        {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &wait, "How long to wait for backends (default 60)", "SECONDS"},
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &user, "Use this user's own sign-ins", "USER"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, entries, 0, 0, error))
        return false;
    g_autoptr(GPtrArray) checks = checks_new();
    g_autoptr(Config) config = check_config(checks, invocation->config_path);
    g_autoptr(Store) store = check_store(checks, invocation);
    g_autofree char *report = config && store ? check_service(checks, invocation, user, wait, error) : NULL;
    if (error_is(*error, SB_ERROR_USAGE))
        return false;
    if (config && !store) {
        g_autoptr(Models) models = models_new(&(ModelsOptions){.folder = config->settings.model_dir});
        check_models(checks, models);
        check_presets(checks, models, &config->presets);
        check_llm(checks, &config->llm);
    }
    if (config)
        check_sign_on(checks, config);
    if (invocation->json)
        print_json(checks, report);
    else
        print_text(checks, all);
    return report && !count_level(checks, CHECK_PROBLEM);
}

const Command doctor_commands[] = {
    {"doctor", "", "Check the config, store, models, backends and tools, and say how to mend them",
     run_doctor, true},
    {0},
};
