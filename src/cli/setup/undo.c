#include "cli/setup/undo.h"

#include "base/log.h"
#include "cli/setup/change.h"
#include "cli/setup/journal.h"
#include "cli/setup/report.h"
#include "cli/setup/rewrite.h"
#include "config/formats/splice.h"
#include "config/spec_read.h"

#include <glib/gstdio.h>

typedef struct {
    const Invocation *invocation;
    Journal *journal;
    bool dry_run;
    guint undone;
    bool names_changed; /* some tool is no longer exposed */
} Undo;

typedef struct {
    Span step;
    const GString *before;
    GPtrArray *lost;
    bool exact;
} Reverting;

static bool revert(GString *text, void *data, GError **error) {
    Reverting *self = data;
    g_ptr_array_set_size(self->lost, 0);
    bool reverted = change_revert(text, self->step, self->before, self->lost, error);
    self->exact = g_string_equal(text, self->before);
    return reverted;
}

/* The backup goes only if the file is now the same, to the byte. */
static bool restore_file(Undo *self, guint index, GError **error) {
    Span step = span_of(self->journal->steps->pdata[index]);
    g_autofree char *path = span_string(span_get(step, "file"));
    g_autofree char *backup = span_string(span_get(step, "backup"));
    if (!backup || !g_file_test(backup, G_FILE_TEST_EXISTS))
        return fail(error, SB_ERROR_NOT_FOUND, "its backup, %s, is gone, so its servers stay in Switchboard",
                    backup ? backup : "");
    g_autoptr(GString) before = rewrite_read(backup, error);
    g_autoptr(GPtrArray) lost = g_ptr_array_new_with_free_func(g_free);
    Reverting reverting = {step, before, lost, false};
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    if (!before || (exists && !rewrite_file(path, revert, &reverting, error)) ||
        !journal_remove(self->journal, index, error))
        return false;
    if (!exists)
        report_line("Not restored, since it has been deleted: %s; the old one is %s", path, backup);
    else if (reverting.exact)
        report_line("Restored %s", path);
    else
        report_line("Restored %s, with the edits made since; the old one is %s", path, backup);
    FOR_EACH (char, name, lost)
        report_line("  It has a new \"%s\", which stays.", name);
    if (reverting.exact && !journal_has(self->journal, "backup", backup))
        g_unlink(backup);
    return true;
}

static bool restore_files(Undo *self, char *const *hosts) {
    g_autoptr(GHashTable) failed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = self->journal->steps->len; i-- > 0;) {
        Span step = span_of(self->journal->steps->pdata[i]);
        g_autofree char *path = span_string(span_get(step, "file"));
        g_autofree char *host = span_string(span_get(step, "host"));
        if (!path || !host || (hosts && !list_has(hosts, host)) || g_hash_table_contains(failed, path))
            continue;
        self->undone++;
        g_autoptr(GError) error = NULL;
        if (self->dry_run) {
            report_line("Would restore %s", path);
            g_ptr_array_remove_index(self->journal->steps, i);
        } else if (!restore_file(self, i, &error)) {
            log_error("%s is not restored: %s", path, error->message);
            g_hash_table_add(failed, g_steal_pointer(&path));
        }
    }
    return !g_hash_table_size(failed);
}

static char *server_key(const char *id, const char *project) {
    return g_strconcat(id ? id : "", " ", project, NULL);
}

static char *key_of(Span step) {
    g_autofree char *id = span_string(span_get(step, "id"));
    g_autofree char *project = span_string(span_get(step, "project"));
    return server_key(id, project);
}

/* The servers that some host's file still lacks. */
static GHashTable *servers_in_use(const Journal *journal) {
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (char, step, journal->steps)
        for (SpanIter it = span_iter(span_get(span_of(step), "moved")); span_next(&it);)
            g_hash_table_add(keys, key_of(it.value));
    return keys;
}

/* One that the user has removed and added again by hand is theirs. */
static bool remove_servers(const Undo *self, GHashTable *keys, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autoptr(Store) store = invocation_existing_store(self->invocation, &cause);
    if (g_error_matches(cause, STORE_ERROR, STORE_ERROR_NOT_FOUND))
        return true;
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    g_autoptr(GPtrArray) rows = store ? registrations_list(store, error) : NULL;
    if (!rows)
        return false;
    FOR_EACH (Registration, row, rows) {
        g_autofree char *key = server_key(row->id, row->project);
        if (row->tier != REGISTRATION_ORG || !g_hash_table_contains(keys, key) ||
            !span_get(span_of(row->entry), IMPORTED_KEY).data)
            continue;
        if (!self->dry_run && !registration_remove(store, row->number, NULL, error))
            return false;
        report_line("%s %s from Switchboard", self->dry_run ? "Would remove" : "Removed", row->id);
    }
    return true;
}

static bool is_empty_at(const GString *text, const char *path, const char *const *keys) {
    g_autoptr(Document) document = document_parse(path, text->str, text->len, NULL);
    SpanIter it = span_iter(document ? span_at(document_root(document), keys) : (Span){0});
    return document && !span_next(&it);
}

static bool take_glob(GString *text, void *data, GError **error) {
    g_autofree char *path = span_string(span_get(*(Span *)data, "config"));
    g_autofree char *glob = span_string(span_get(*(Span *)data, "expose"));
    const char *const *list = NAMES("switchboard", "expose"), *const *section = NAMES("switchboard");
    return splice_item(text, path, list, glob, false, error) &&
           (!is_empty_at(text, path, list) || splice_remove(text, path, list, error)) &&
           (!is_empty_at(text, path, section) || splice_remove(text, path, section, error));
}

static bool stop_exposing(Span step, GError **error) {
    g_autofree char *path = span_string(span_get(step, "config"));
    if (!path || !g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GString) text = rewrite_file(path, take_glob, &step, error) ? rewrite_read(path, error) : NULL;
    if (text && span_is_true(span_get(step, "made")) && g_regex_match_simple("^[{}\\s]*$", text->str, 0, 0))
        g_unlink(path);
    return text != NULL;
}

/* Takes back what was done for each server that no host counts on any more. */
static bool release_servers(Undo *self, GError **error) {
    GPtrArray *steps = self->journal->steps;
    g_autoptr(GHashTable) in_use = servers_in_use(self->journal);
    g_autoptr(GHashTable) leaving = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    guint before = steps->len;
    for (guint i = steps->len; i-- > 0;) {
        Span step = span_of(steps->pdata[i]);
        g_autofree char *key = key_of(step);
        if (!span_get(step, "id").data || g_hash_table_contains(in_use, key))
            continue;
        self->undone++;
        bool exposes = span_type(span_get(step, "expose")) == SPAN_STRING;
        self->names_changed |= exposes;
        if (!exposes)
            g_hash_table_add(leaving, g_steal_pointer(&key));
        else if (!self->dry_run && !stop_exposing(step, error))
            return false;
        g_ptr_array_remove_index(steps, i);
    }
    return steps->len == before ||
           (remove_servers(self, leaving, error) && (self->dry_run || journal_save(self->journal, error)));
}

bool undo_setup(const Invocation *invocation, char *const *hosts, bool dry_run, GError **error) {
    g_autoptr(Journal) journal = journal_open(invocation->state_dir, true, error);
    if (journal && journal->steps->len && !dry_run) {
        journal_close(journal);
        journal = journal_open(invocation->state_dir, false, error);
    }
    if (!journal)
        return false;
    Undo self = {invocation, journal, .dry_run = dry_run};
    bool restored = restore_files(&self, hosts);
    bool removed = release_servers(&self, error);
    if (self.names_changed)
        report_line("Tools get their old names back. If you renamed a host's rules, rename them back too.");
    if (!self.undone)
        report_line("There is nothing to undo.");
    else if (!dry_run && restored && removed)
        report_line("Restart your hosts.");
    return restored && removed;
}
