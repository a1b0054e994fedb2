/* `switchboard setup`: moves hosts' servers behind Switchboard, and back. docs/setup.md tells the user's
 * side. */
#include "base/log.h"
#include "cli/setup/check.h"
#include "cli/setup/move.h"
#include "cli/setup/report.h"
#include "cli/setup/undo.h"
#include "config/folders.h"
#include "ingest/status.h"

#include <stdio.h>

#define DEFAULT_WAIT_SECONDS 30

typedef struct {
    GStrv hosts;
    gboolean dry_run, yes, undo, trust;
    double wait;
} Options;

static void options_clear(Options *self) {
    g_strfreev(self->hosts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static bool check_options(const Options *options, GError **error) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const HostApp *app = host_apps; app->name; app++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", app->name);
    for (char **host = options->hosts; host && *host; host++)
        if (host_app_named(*host) == &host_app_unknown)
            return fail(error, SB_ERROR_USAGE, "unknown host \"%s\"; the hosts are: %s", *host, known->str);
    return option_check_seconds("--wait", options->wait, error);
}

typedef enum { ANSWER_NONE, ANSWER_NO, ANSWER_YES } Reply;

static Reply ask(const char *question) {
    printf("%s [y/N] ", question);
    fflush(stdout);
    char line[256];
    if (!fgets(line, sizeof line, stdin)) {
        putchar('\n');
        return ANSWER_NONE;
    }
    g_strstrip(line);
    return !g_ascii_strcasecmp(line, "y") || !g_ascii_strcasecmp(line, "yes") ? ANSWER_YES : ANSWER_NO;
}

/* Until the user says yes, not even a store is made. */
static SetupPlan *make_plan(const PlanOptions *options, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(Store) store = invocation_existing_store(options->invocation, &cause);
    GPtrArray *rows = store ? registrations_list(store, &cause) : NULL;
    if (cause && !g_error_matches(cause, STORE_ERROR, STORE_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    SetupPlan *plan = setup_plan_new(options, rows);
    move_rehearse(plan);
    return plan;
}

/* --yes is no consent to a project's file: nobody would have seen what it runs. */
static SetupPlan *plan_with_consent(PlanOptions *planning, const Options *options, GError **error) {
    g_autoptr(SetupPlan) plan = make_plan(planning, error);
    if (!plan || planning->trust || !report_untrusted(plan) || options->yes || options->dry_run ||
        ask("Trust these entries, and move them too?") != ANSWER_YES)
        return g_steal_pointer(&plan);
    planning->trust = true;
    return make_plan(planning, error);
}

/* False if a file of a chosen host could not be read. */
static bool report_unread(const HostConfigs *found, char *const *hosts) {
    bool all = true;
    for (guint i = 0; i < found->errors->len; i++) {
        const HostApp *app = found->unread->pdata[i];
        log_warn("%s is left as it is: %s", app->title, (char *)found->errors->pdata[i]);
        all &= hosts && !list_has(hosts, app->name);
    }
    FOR_EACH (char, note, found->notes)
        log_warn("%s", note);
    return all;
}

static void report_held(Service *service) {
    g_autoptr(Scope) scope = service_scope(service, &(Caller){0});
    for (size_t i = 0; i < scope->count; i++) {
        const Listing *listing = scope->servers[i]->listing;
        for (size_t t = 0; listing && t < listing->count; t++)
            if (listing->tools[t].status != TOOL_ADMITTED && !scope->servers[i]->policies[t].hidden)
                report_line("  %s cannot be called yet, and `switchboard doctor` says what to do: %s",
                            listing->tools[t].id, listing->tools[t].reason);
    }
}

static bool carry_out(SetupPlan *plan, Journal *journal, double wait, GError **error) {
    ServiceOptions settings = invocation_service_options(plan->options.invocation);
    g_autoptr(Service) service = service_open(&settings, error);
    if (!service ||
        !models_require(service->models, "nothing was changed, since the model is missing", error))
        return false;
    if (plan_count_moving(plan))
        puts("\nChecking that each server lists its tools:");
    fflush(stdout);
    check_servers(plan, service->store, wait);
    if (!move_is_due(plan, journal)) {
        /* A later run meets again the servers that the first left behind, which was no failure then. */
        printf("\nNo %sserver could move, so nothing was changed.\n", journal->steps->len ? "other " : "");
        return journal->steps->len;
    }
    if (!move_servers(plan, service, journal, error))
        return false;
    /* Now, so that a host's first search is answered at once. */
    service_start(service);
    ingest_settle(service->ingest, deadline_in(wait));
    report_held(service);
    putchar('\n');
    bool all = move_entries(plan, journal);
    report_renames(plan);
    guint count = plan_count_moving(plan);
    printf("\nMoved %u server%s. Restart your hosts. To go back, run `switchboard setup --undo`.\n", count,
           count == 1 ? "" : "s");
    return all;
}

static bool check_config(const Config *config, const HostConfigs *found, GError **error) {
    FOR_EACH (ServerFile, source, found->sources)
        if (config->path && folders_same(config->path, source->path))
            return fail(error, SB_ERROR_USAGE,
                        "--config names %s's own file, which setup takes the servers out of",
                        source->app->title);
    return true;
}

static bool confirm(const SetupPlan *plan, const Options *options, bool *agreed, GError **error) {
    puts("\nEach server that moves is started once, as a check; one that fails stays. Then each file is "
         "backed up,\n"
         "and one entry for Switchboard takes their place. Every host that has it reaches all of these "
         "servers.");
    if (options->dry_run)
        report_renames(plan);
    Reply reply = options->dry_run ? ANSWER_NO : options->yes ? ANSWER_YES : ask("Go on?");
    *agreed = reply == ANSWER_YES;
    if (reply == ANSWER_NO)
        puts("\nNothing was changed.");
    return reply != ANSWER_NONE ||
           fail(error, SB_ERROR_FAILED, "nothing was changed; to go on unasked, give --yes");
}

static bool set_up(const Invocation *invocation, const Options *options, GError **error) {
    /* With --yes the lock comes first, so that the second of two runs plans from what the first has left. */
    bool acts_unasked = options->yes && !options->dry_run;
    g_autoptr(Journal) journal = journal_open(invocation->state_dir, !acts_unasked, error);
    g_autoptr(Config) config = journal ? config_load(invocation->config_path, error) : NULL;
    if (!config)
        return false;
    g_auto(HostConfigs) found = host_configs_read(NULL);
    bool all_read = report_unread(&found, options->hosts);
    PlanOptions planning = {invocation, config, &found, options->hosts, options->trust};
    g_autoptr(SetupPlan) plan =
        check_config(config, &found, error) ? plan_with_consent(&planning, options, error) : NULL;
    if (!plan)
        return false;
    report_plan(plan);
    if (!move_is_due(plan, journal)) {
        puts(found.entries->len ? "\nThere is nothing to move."
                                : "No host's file holds a server. `switchboard mcp add` adds one.");
        return all_read;
    }
    bool agreed = false;
    if (!confirm(plan, options, &agreed, error) || !agreed)
        return !*error && all_read;
    if (!acts_unasked) {
        journal_close(journal);
        journal = journal_open(invocation->state_dir, false, error);
    }
    return journal && carry_out(plan, journal, options->wait, error) && all_read;
}

static bool run_setup(Invocation *invocation, GError **error) {
    g_auto(Options) o = {.wait = DEFAULT_WAIT_SECONDS};
    const GOptionEntry entries[] = {
        {"host", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o.hosts, "Change only this host; may be repeated",
         "NAME"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &o.dry_run, "Show what would be done, and stop", NULL},
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &o.yes, "Go on without asking", NULL},
        {"undo", 0, 0, G_OPTION_ARG_NONE, &o.undo, "Put the servers back, keeping the edits made since",
         NULL},
        {"trust-project", 0, 0, G_OPTION_ARG_NONE, &o.trust,
         "Also move the servers of this folder's own files", NULL},
        {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &o.wait,
         "How long a server may take to list its tools (default " G_STRINGIFY(DEFAULT_WAIT_SECONDS) ")",
         "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, entries, 0, 0, error) || !check_options(&o, error))
        return false;
    return o.undo ? undo_setup(invocation, o.hosts, o.dry_run, error) : set_up(invocation, &o, error);
}

const Command setup_commands[] = {
    {"setup", "", "Move your hosts' servers behind Switchboard, or back with --undo", run_setup, false},
    {0},
};
