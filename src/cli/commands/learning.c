/* `switchboard learning show|reset|export` */
#include "auth/identity.h"
#include "base/log.h"
#include "cli/caller_options.h"
#include "cli/command.h"
#include "learning/export.h"
#include "learning/report.h"
#include "learning/tenants.h"
#include "service/project.h"

#include <errno.h>
#include <stdio.h>

#define USER_OPTION(user, help) \
    { "user", 0, 0, G_OPTION_ARG_STRING, &(user), help, "USER" }

#define GROUP_OPTION(group, help) \
    { "group", 0, 0, G_OPTION_ARG_STRING, &(group), help, "GROUP" }

/* A group takes the user's place as the tenant. */
static bool choose_tenant(char **user, const char *group, GError **error) {
    if (*user && group)
        return fail(error, SB_ERROR_USAGE, "give either --user or --group");
    if (group)
        *user = g_strconcat(GROUP_TENANT_PREFIX, group, NULL);
    return true;
}

static bool run_show(Invocation *invocation, GError **error) {
    g_autofree char *user = NULL;
    g_autofree char *group = NULL;
    int latest = 5;
    const GOptionEntry options[] = {
        USER_OPTION(user, "Only this user (default: every tenant)"),
        GROUP_OPTION(group, "Only this group"),
        {"latest", 0, 0, G_OPTION_ARG_INT, &latest, "How many examples to list for each (default: 5)", "N"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 0, 0, error) || !choose_tenant(&user, group, error))
        return false;
    if (latest < 0)
        return fail(error, SB_ERROR_USAGE, "--latest cannot be negative");
    ServiceOptions settings = invocation_service_options(invocation);
    g_autoptr(Service) service = service_open(&settings, error);
    g_autoptr(GPtrArray) extents = service ? tenants_list(service->store, user, error) : NULL;
    if (!extents)
        return false;
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    ReportOptions report = {catalog->config->settings.learning, invocation->json, (guint)latest};
    g_autoptr(GString) out = g_string_new(report.json    ? "["
                                          : extents->len ? ""
                                                         : "Nothing has been learned yet.\n");
    for (guint i = 0; i < extents->len; i++) {
        const Extent *extent = extents->pdata[i];
        const ModelSet *models =
            models_require(service->models, "the model is needed to weigh the examples", error);
        if (!models || !report_append(out, service->store, models, extent->tenant, &report, error))
            return false;
    }
    return printf("%s%s", out->str, report.json ? "]\n" : "") >= 0;
}

static bool run_reset(Invocation *invocation, GError **error) {
    g_autofree char *user = NULL;
    g_autofree char *group = NULL;
    gboolean all = FALSE;
    const GOptionEntry options[] = {
        USER_OPTION(user, "This user's (default: that of callers with no user)"),
        GROUP_OPTION(group, "What this group shares"),
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Every tenant's, in every project", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 0, 0, error) || !choose_tenant(&user, group, error))
        return false;
    if (all && user)
        return fail(error, SB_ERROR_USAGE, "give only one of --user, --group and --all");
    g_autoptr(Config) config = config_load(invocation->config_path, error);
    g_autoptr(Store) store = config ? invocation_store(invocation, error) : NULL;
    gint64 deleted = 0;
    if (!store || !project_enter(store, config, false, error) ||
        !tenants_reset(store, all || user ? user : "", &deleted, error))
        return false;
    log_info("forgot %" G_GINT64_FORMAT " examples%s", deleted,
             all || user ? "" : " of callers with no user; for users, give --user or --all");
    return true;
}

/* The cases are people's requests, so only their owner may read the files. */
static bool write_file(const char *folder, const char *name, const char *text, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fail(error, SB_ERROR_FAILED, "making %s: %s", folder, g_strerror(errno));
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static bool export_suite(Store *store, const Scope *scope, const char *folder, GError **error) {
    g_auto(ExportedSuite) suite = {0};
    if (!exported_suite_read(&suite, store, scope, error))
        return false;
    if (suite.without_text)
        log_warn("left out %zu examples whose text was not kept (see keep_requests)", suite.without_text);
    if (suite.without_tool)
        log_warn("left out %zu examples whose tool is gone or out of scope", suite.without_tool);
    if (!suite.written)
        return fail(error, SB_ERROR_NOT_FOUND, "no example can be exported: see `switchboard learning show`");
    if (!write_file(folder, "catalog.json", suite.catalog, error) ||
        !write_file(folder, "cases.jsonl", suite.cases, error))
        return false;
    log_info("wrote %zu cases. To grade them: switchboard eval %s/catalog.json %s/cases.jsonl%s",
             suite.written, folder, folder, suite.with_steps == suite.written ? "" : " --bare");
    return true;
}

static bool run_export(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    const GOptionEntry options[] = {
        USER_OPTION(who.user, "This user's (default: those of callers with no user)"),
        {"channel", 0, 0, G_OPTION_ARG_STRING, &who.channel, "Also see this channel's servers", "CHANNEL"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 1, 1, error))
        return false;
    Caller caller = identity_local(who.user, who.channel).caller;
    g_autoptr(Service) service = invocation_service_for(invocation, &caller, error);
    if (!service)
        return false;
    invocation_await_index(service, &caller, NULL, 0);
    g_autoptr(Scope) scope = service_scope(service, &caller);
    return export_suite(service->store, scope, invocation->args[0], error);
}

const Command learning_commands[] = {
    {"learning show", "", "Show what has been learned from use, and whether it applies", run_show, true},
    {"learning reset", "[--user U | --group G | --all]", "Forget what has been learned", run_reset, false},
    {"learning export", "DIR", "Write the examples as a suite for `eval`", run_export, false},
    {0},
};
