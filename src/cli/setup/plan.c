#include "cli/setup/plan.h"

#include "cli/setup/carry.h"
#include "cli/setup/habits.h"
#include "cli/setup/needs.h"
#include "cli/setup/own_entry.h"
#include "config/folders.h"
#include "config/spec_read.h"
#include "ingest/reconcile.h"

#include <string.h>

#define LONGEST_STEM 40 /* of an id that gets a suffix */

static void file_free(void *data) {
    g_free(((PlannedFile *)data)->obstacle);
    g_free(data);
}

static void entry_free(void *data) {
    PlannedEntry *self = data;
    g_clear_pointer(&self->spec, spec_unref);
    g_strfreev(self->variables);
    g_free(self->stays);
    g_free(self);
}

static void server_free(void *data) {
    PlannedServer *self = data;
    g_free(self->identity);
    g_clear_pointer(&self->row, registration_free);
    g_clear_pointer(&self->spec, spec_unref);
    g_strfreev(self->variables);
    g_ptr_array_unref(self->entries);
    tool_list_clear(&self->listed);
    g_free(self);
}

void setup_plan_free(SetupPlan *self) {
    g_ptr_array_unref(self->files);
    g_ptr_array_unref(self->entries);
    g_ptr_array_unref(self->servers);
    g_free(self);
}

void plan_keep_entry(PlannedEntry *entry, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!entry->stays)
        entry->stays = g_strdup_vprintf(format, args);
    va_end(args);
}

void plan_keep_server(PlannedServer *server, const char *why) {
    FOR_EACH (PlannedEntry, entry, server->entries)
        plan_keep_entry(entry, "%s", why);
}

void plan_keep_file(SetupPlan *self, PlannedFile *file, const char *why) {
    if (!file->obstacle)
        file->obstacle = g_strdup(why);
    FOR_EACH (PlannedEntry, entry, self->entries)
        if (entry->file == file)
            plan_keep_entry(entry, "%s", why);
}

bool plan_moves_server(const PlannedServer *server) {
    FOR_EACH (PlannedEntry, entry, server->entries)
        if (!entry->stays)
            return true;
    return false;
}

bool plan_moves_from(const SetupPlan *self, const PlannedFile *file) {
    FOR_EACH (PlannedEntry, entry, self->entries)
        if (entry->file == file && !entry->stays)
            return true;
    return false;
}

guint plan_count_moving(const SetupPlan *self) {
    guint count = 0;
    FOR_EACH (PlannedServer, server, self->servers)
        count += plan_moves_server(server);
    return count;
}

static bool is_known(const PlannedServer *server) {
    return !server->row || server->row->number;
}

bool plan_serves(const PlannedServer *server) {
    return server->spec && (is_known(server) || plan_moves_server(server));
}

/* Takes its arguments. */
static PlannedServer *add_server(SetupPlan *self, char *identity, Registration *row, ServerSpec *spec) {
    PlannedServer *server = g_new(PlannedServer, 1);
    *server = (PlannedServer){identity, row, .spec = spec, .entries = g_ptr_array_new()};
    g_ptr_array_add(self->servers, server);
    return server;
}

static void add_known_servers(SetupPlan *self, GPtrArray *rows) {
    FOR_EACH (ServerSpec, spec, self->options.config->servers)
        if (spec->tier == TIER_ORG)
            add_server(self, needs_identity(spec, NULL), NULL, spec_ref(spec));
    while (rows && rows->len) {
        g_autoptr(Registration) row = g_ptr_array_steal_index(rows, 0);
        ServerSpec *spec = row->tier == REGISTRATION_ORG ? registration_spec(row, NULL) : NULL;
        if (!spec)
            continue;
        PlannedServer *server = add_server(self, needs_identity(spec, row), row, spec);
        server->variables = needs_variables(spec, row);
        row = NULL;
    }
}

/* What would be lost on the way, although the server might well list its tools. */
static void check_entry(PlannedEntry *entry) {
    const ServerSpec *spec = entry->spec;
    const HostApp *app = entry->host->read->app;
    const char *unmet = needs_unmet(spec);
    if (spec->disabled)
        plan_keep_entry(entry, "it is switched off");
    else if (spec->problem || unmet)
        plan_keep_entry(entry, "%s", spec->problem ? spec->problem : unmet);
    else if (!entry->host->row->project && needs_workspace(entry->host->row))
        plan_keep_entry(entry, "it uses the folder that %s has open, which Switchboard is not told",
                        app->title);
}

static void join_server(SetupPlan *self, PlannedEntry *entry) {
    char *identity = needs_identity(entry->spec, entry->host->row);
    FOR_EACH (PlannedServer, server, self->servers)
        if (!entry->server && g_str_equal(server->identity, identity))
            entry->server = server;
    if (entry->server)
        g_free(identity);
    else
        entry->server = add_server(self, identity, g_new0(Registration, 1), NULL);
    g_ptr_array_add(entry->server->entries, entry);
}

static void add_entry(SetupPlan *self, PlannedFile *file, const HostEntry *host) {
    g_autoptr(GError) error = NULL;
    g_autoptr(ServerSpec) spec = registration_spec(host->row, &error);
    if (own_entry_recognise(self, file, host, spec))
        return;
    PlannedEntry *entry = g_new(PlannedEntry, 1);
    *entry = (PlannedEntry){host, file, .spec = g_steal_pointer(&spec)};
    g_ptr_array_add(self->entries, entry);
    if (!entry->spec) {
        plan_keep_entry(entry, "%s", error->message);
    } else if (host->untrusted && !self->options.trust) {
        plan_keep_entry(entry, "a project's file needs your consent: see --trust-project");
    } else {
        entry->variables = needs_variables(entry->spec, host->row);
        check_entry(entry);
        join_server(self, entry);
    }
}

static void add_file(SetupPlan *self, const ServerFile *source) {
    PlannedFile *file = g_new(PlannedFile, 1);
    *file = (PlannedFile){source,
                          .chosen = !self->options.hosts || list_has(self->options.hosts, source->app->name)};
    g_ptr_array_add(self->files, file);
    FOR_EACH (HostEntry, host, self->options.found->entries)
        if (host->file == source)
            add_entry(self, file, host);
    own_entry_foresee(self, file);
}

/* A project's server takes the place of the user's of that name, as it does in its host, but now for all
 * hosts. */
static bool id_is_free(const SetupPlan *self, const PlannedServer *server, const char *id,
                       const HostApp *app) {
    FOR_EACH (PlannedServer, other, self->servers) {
        if (other == server || !other->spec || !g_str_equal(other->spec->id, id) || !plan_serves(other))
            continue;
        const char *project = other->row ? other->row->project : NULL;
        if (!other->row || g_strcmp0(project, server->row->project) == 0)
            return false;
        FOR_EACH (PlannedEntry, entry, other->entries)
            if (!project && entry->host->read->app != app)
                return false;
    }
    return true;
}

/* The entry that needs the fewest variables works in the most hosts. */
static void define_server(SetupPlan *self, PlannedServer *server) {
    const PlannedEntry *best = NULL;
    FOR_EACH (PlannedEntry, entry, server->entries)
        if (!entry->stays && (!best || g_strv_length(entry->variables) < g_strv_length(best->variables)))
            best = entry;
    if (!best)
        return;
    const Registration *model = best->host->row;
    const HostApp *app = best->host->read->app;
    Registration *row = server->row;
    *row = (Registration){.id = g_strdup(model->id),
                          .entry = carry_bare_entry(model->entry),
                          .folder = g_strdup(model->folder),
                          .project = g_strdup(model->project),
                          .expand_variables = true,
                          .allow_private = true};
    g_autofree char *stem = text_cut(model->id, LONGEST_STEM);
    for (int n = 1; !id_is_free(self, server, row->id, app); n++) {
        g_free(row->id);
        row->id = n == 1 ? g_strdup_printf("%s-%s", stem, app->name) : g_strdup_printf("%s-%d", stem, n);
    }
    server->variables = g_strdupv(best->variables);
    server->spec = registration_spec(row, NULL);
}

static void check_known(PlannedServer *server) {
    const char *id = server->spec->id;
    FOR_EACH (PlannedEntry, entry, server->entries) {
        g_autofree char *rules = host_entry_rules(entry->host, "{}", false);
        if (server->spec->disabled)
            plan_keep_entry(entry, "Switchboard has it as \"%s\", which is switched off", id);
        else if (!server->row && !g_str_equal(rules, "[]"))
            plan_keep_entry(entry, "the config file has it as \"%s\", which this host's rules would not bind",
                            id);
        else if (server->variables && *server->variables &&
                 !habits_of(entry->host->read->app)->passes_variables)
            plan_keep_entry(entry, "Switchboard's \"%s\" needs %s, which this host cannot pass on", id,
                            *server->variables);
    }
}

/* It cannot be off for one host and on for another. */
static void keep_what_is_off(SetupPlan *self, PlannedServer *server) {
    FOR_EACH (PlannedFile, file, self->files) {
        if (file->refuses_us || !carry_is_off_in(self, server, file))
            continue;
        g_autofree char *why = g_strdup_printf(
            "%s has it switched off, and would reach it through Switchboard", file->source->app->title);
        if (!is_known(server)) {
            plan_keep_server(server, why);
        } else if (!server->spec->disabled && !file->own && !file->obstacle) {
            file->obstacle = g_strdup_printf("Switchboard serves \"%s\", which this host has switched off",
                                             server->spec->id);
        }
    }
}

SetupPlan *setup_plan_new(const PlanOptions *options, GPtrArray *rows) {
    g_autoptr(GPtrArray) taken = rows;
    SetupPlan *self = g_new(SetupPlan, 1);
    *self =
        (SetupPlan){*options, g_ptr_array_new_with_free_func(file_free),
                    g_ptr_array_new_with_free_func(entry_free), g_ptr_array_new_with_free_func(server_free)};
    add_known_servers(self, taken);
    FOR_EACH (ServerFile, source, options->found->sources)
        add_file(self, source);
    FOR_EACH (PlannedServer, server, self->servers)
        keep_what_is_off(self, server);
    FOR_EACH (PlannedFile, file, self->files)
        if (file->obstacle || !file->chosen)
            plan_keep_file(self, file, file->obstacle ? file->obstacle : "its host was not named");
    /* The user's servers come first to the names. */
    for (int of_project = 0; of_project < 2; of_project++)
        FOR_EACH (PlannedServer, server, self->servers)
            if (!is_known(server) &&
                (((PlannedEntry *)server->entries->pdata[0])->host->row->project != NULL) == of_project)
                define_server(self, server);
    FOR_EACH (PlannedServer, server, self->servers) {
        if (is_known(server))
            check_known(server);
        carry_restrictions(self, server);
    }
    return self;
}
