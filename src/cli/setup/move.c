#include "cli/setup/move.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "cli/setup/carry.h"
#include "cli/setup/change.h"
#include "cli/setup/exposure.h"
#include "cli/setup/report.h"
#include "cli/setup/rewrite.h"
#include "config/expose.h"
#include "config/formats/splice.h"
#include "ingest/lister.h"
#include "ingest/register.h"

#define BACKUP_SUFFIX ".before-switchboard"

void move_rehearse(SetupPlan *plan) {
    FOR_EACH (PlannedFile, file, plan->files) {
        if (!plan_moves_from(plan, file))
            continue;
        g_autoptr(GError) error = NULL;
        g_autofree char *change = change_describe(plan, file);
        g_autoptr(GString) text = rewrite_read(file->source->path, &error);
        if (!text || !rewrite_is_possible(file->source->path, &error) ||
            !change_apply(text, span_of(change), &error))
            plan_keep_file(plan, file, error->message);
    }
}

/* An entry that setup wrote follows the program when it moves, and the variables of servers that come later.
 */
static bool file_is_due(const SetupPlan *plan, const PlannedFile *file, const Journal *journal) {
    if (plan_moves_from(plan, file))
        return true;
    if (!file->chosen || file->obstacle || !file->own || !journal_has(journal, "file", file->source->path))
        return false;
    g_autofree char *change = change_describe(plan, file);
    return !span_means_same(span_get(span_of(change), "entry"), file->own->entry);
}

bool move_is_due(const SetupPlan *plan, const Journal *journal) {
    FOR_EACH (PlannedFile, file, plan->files)
        if (file_is_due(plan, file, journal))
            return true;
    FOR_EACH (PlannedServer, server, plan->servers)
        if (server->changed && server->row->number)
            return true;
    return false;
}

static GString *step_for(const PlannedServer *server) {
    GString *step = g_string_new("{");
    write_string(step, "id", server->spec->id);
    write_string(step, "project", server->row ? server->row->project : NULL);
    return step;
}

static bool register_server(PlannedServer *server, RegisterBatch *batch, Store *store, GError **error) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Registration) row = register_batch_add(batch, server->row, warnings, error);
    if (!row)
        return false;
    /* So that it need not be started again. Should this fail, it will be. */
    g_autoptr(StoredListing) listing = stored_listing_from(&server->listed);
    listing_put(store, &(BackendKey){row->definition, NULL, row->number}, listing, NULL);
    server->listed.tools = g_strdup(listing->tools);
    return true;
}

bool move_servers(SetupPlan *plan, Service *service, Journal *journal, GError **error) {
    FOR_EACH (PlannedServer, server, plan->servers) {
        carry_restrictions(plan, server);
        if (!server->row || server->row->number || !plan_serves(server))
            continue;
        g_autoptr(GString) step = step_for(server);
        journal_note(journal, g_string_append_c(step, '}')->str);
    }
    g_autoptr(RegisterBatch) batch =
        journal_save(journal, error) ? register_batch_open(service->ingest, error) : NULL;
    if (!batch)
        return false;
    FOR_EACH (PlannedServer, server, plan->servers) {
        if (!server->row || !plan_serves(server))
            continue;
        if (server->row->number
                ? server->changed && !registration_update(service->store, server->row, NULL, error)
                : !register_server(server, batch, service->store, error))
            return false;
    }
    return true;
}

typedef struct {
    const char *path, *glob;
} Exposing;

static bool add_glob(GString *text, void *data, GError **error) {
    const Exposing *self = data;
    return splice_item(text, self->path, NAMES("switchboard", "expose"), self->glob, true, error);
}

static void expose_tools(const SetupPlan *plan, const PlannedFile *file, Journal *journal) {
    const Config *config = plan->options.config;
    g_autofree char *path = config->path ? g_strdup(config->path) : config_default_path();
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Exposure) exposure = exposure_for(plan, file);
    for (guint i = 0; i < exposure.globs->len; i++) {
        const char *glob = exposure.globs->pdata[i];
        if (list_has(config->settings.expose, glob))
            continue;
        g_autoptr(GString) step = step_for(exposure.servers->pdata[i]);
        write_string(step, "expose", glob);
        write_string(step, "config", path);
        write_bool(step, "made", !config->path);
        g_mkdir_with_parents(folder, 0700);
        g_autoptr(GError) error = NULL;
        if (!journal_add(journal, g_string_append_c(step, '}')->str, &error) ||
            !rewrite_file(path, add_glob, &(Exposing){path, glob}, &error))
            log_warn("add \"%s\" to \"expose\" in the config's \"switchboard\" section yourself: %s", glob,
                     error->message);
    }
}

typedef struct {
    const SetupPlan *plan;
    const PlannedFile *file;
    Journal *journal;
    char *backup;
} Editing;

/* Beside the file, where it outlasts our state folder; but not in a project, where it might be committed. */
static bool back_up(Editing *self, const GString *text, GError **error) {
    const ServerFile *source = self->file->source;
    g_autofree char *name = g_path_get_basename(source->path);
    g_autofree char *stem =
        source->project ? g_build_filename(self->journal->folder, name, NULL) : g_strdup(source->path);
    for (int n = 1;; n++) {
        g_free(self->backup);
        self->backup = n == 1 ? g_strconcat(stem, BACKUP_SUFFIX, NULL)
                              : g_strdup_printf("%s" BACKUP_SUFFIX "-%d", stem, n);
        if (!g_file_test(self->backup, G_FILE_TEST_EXISTS) &&
            !journal_has(self->journal, "backup", self->backup))
            return g_file_set_contents_full(self->backup, text->str, (gssize)text->len,
                                            G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                            0600, error);
        /* One that an interrupted run left. */
        g_autoptr(GString) earlier = source->project ? NULL : rewrite_read(self->backup, NULL);
        if (earlier && g_string_equal(earlier, text))
            return true;
    }
}

/* A host may have rewritten the file during the check. That matters only if it touched an entry. */
static bool check_unchanged(const Editing *self, const GString *text, GError **error) {
    const ServerFile *source = self->file->source;
    g_autoptr(Document) now = document_parse(source->path, text->str, text->len, error);
    if (!now)
        return false;
    FOR_EACH (FileEntry, entry, source->entries)
        if (!span_means_same(span_at(document_root(now), (const char *const *)entry->keys), entry->entry))
            return fail(error, SB_ERROR_CONFLICT, "%s: \"%s\" was edited meanwhile; run setup again",
                        source->path, entry->name);
    return true;
}

static bool edit_file(GString *text, void *data, GError **error) {
    Editing *self = data;
    if (!check_unchanged(self, text, error) || !back_up(self, text, error))
        return false;
    g_autofree char *change = change_describe(self->plan, self->file);
    g_autoptr(GString) step = g_string_new("{");
    write_members(step, span_of(change), NULL);
    write_string(step, "backup", self->backup);
    write_object_end(step);
    return change_apply(text, span_of(change), error) && journal_add(self->journal, step->str, error);
}

bool move_entries(SetupPlan *plan, Journal *journal) {
    bool all = true;
    FOR_EACH (PlannedFile, file, plan->files) {
        if (!file_is_due(plan, file, journal))
            continue;
        expose_tools(plan, file, journal);
        Editing editing = {plan, file, journal, NULL};
        g_autoptr(GError) error = NULL;
        if (rewrite_file(file->source->path, edit_file, &editing, &error)) {
            report_line("Changed %s; the old one is %s", file->source->path, editing.backup);
        } else {
            log_error("%s", error->message);
            plan_keep_file(plan, file, error->message);
            all = false;
        }
        g_free(editing.backup);
    }
    return all;
}
