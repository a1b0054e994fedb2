/* `switchboard mcp import`: copies the servers of hosts' config files into the store. */
#include "base/json/writer.h"
#include "base/log.h"
#include "base/platform.h"
#include "cli/backend_table.h"
#include "cli/host_configs.h"
#include "config/secrets.h"
#include "ingest/register.h"

#include <stdio.h>

typedef enum { IMPORTED, PRESENT, CLASH, ITSELF, UNTRUSTED, FAILED, FATES } Fate;
static const char *const fate_names[] = {"imported", "already_there", "clash",
                                         "skipped",  "needs_trust",   "failed"};

/* A server for everybody that Switchboard has. */
typedef struct {
    ServerSpec *spec;  /* NULL if this build cannot read it */
    Registration *row; /* NULL if it is the config file's */
} Known;

typedef struct {
    const Invocation *invocation;
    RegisterBatch *batch;
    GHashTable *known; /* for each id, a GPtrArray of Known */
    Store *store;
    bool trust;
    GString *json;            /* an open array */
    GString *undo;            /* shell commands */
    const char *undo_project; /* that the last of them is for */
    const char *last_path;
    guint counts[FATES];
} Import;

static void known_free(void *data) {
    Known *self = data;
    g_clear_pointer(&self->spec, spec_unref);
    g_clear_pointer(&self->row, registration_free);
    g_free(self);
}

static GPtrArray *known_as(const Import *self, const char *id) {
    if (!g_hash_table_contains(self->known, id))
        g_hash_table_insert(self->known, g_strdup(id), g_ptr_array_new_with_free_func(known_free));
    return g_hash_table_lookup(self->known, id);
}

/* Takes `spec` and `row`. */
static void add_known(const Import *self, ServerSpec *spec, Registration *row) {
    g_ptr_array_add(known_as(self, row ? row->id : spec->id), g_memdup2(&(Known){spec, row}, sizeof(Known)));
}

static bool read_known(const Import *self, Ingest *ingest, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(ingest);
    for (guint i = 0; i < catalog->config->servers->len; i++)
        if (((const ServerSpec *)catalog->config->servers->pdata[i])->tier == TIER_ORG)
            add_known(self, spec_ref(catalog->config->servers->pdata[i]), NULL);
    g_autoptr(GPtrArray) rows = registrations_list(self->store, error);
    for (guint i = rows ? rows->len : 0; i-- > 0;)
        if (((const Registration *)rows->pdata[i])->tier == REGISTRATION_ORG) {
            Registration *row = g_ptr_array_steal_index(rows, i);
            add_known(self, registration_spec(row, NULL), row);
        }
    return rows != NULL;
}

static bool is_present(const Import *self, const ServerSpec *spec) {
    const GPtrArray *namesakes = known_as(self, spec->id);
    for (guint i = 0; i < namesakes->len; i++) {
        const Known *known = namesakes->pdata[i];
        if (known->spec && g_str_equal(known->spec->definition, spec->definition))
            return true;
    }
    return false;
}

/* A project's entry outranks the user's of the same name, so a mere URL could take that server's place. */
static bool needs_trust(const Import *self, const HostEntry *entry, const ServerSpec *spec) {
    if (!entry->untrusted || self->trust)
        return false;
    const GPtrArray *namesakes = known_as(self, spec->id);
    for (guint i = 0; i < namesakes->len; i++) {
        const Known *known = namesakes->pdata[i];
        if (!known->row || !known->row->project)
            return true;
    }
    return entry->runs_or_reads;
}

static void note_restrictions(const ServerSpec *spec, GPtrArray *notes) {
    if (spec->disabled)
        g_ptr_array_add(notes, g_strdup("it is switched off, and stays so"));
    for (guint i = 0; !spec->disabled && i < spec->restrictions.filters->len; i++) {
        const ToolFilter *filter = spec->restrictions.filters->pdata[i];
        g_autofree char *tools = g_strjoinv(", ", filter->patterns);
        g_autofree char *note =
            g_strdup_printf("%s %s (%s)", NAMES("it offers only", "it hides", "it asks before")[filter->kind],
                            *tools ? tools : "no tool", filter->source);
        if (!filter->general && !g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL))
            g_ptr_array_add(notes, g_steal_pointer(&note));
    }
}

/* One registration serves every host that had the name, so it takes on what each of them denies, also what
 * one has denied since the last import. An entry that differs may be a stale one, and switches nothing off.
 */
static bool restrict_namesake(const Import *self, const HostEntry *entry, bool same, GPtrArray *notes,
                              GError **error) {
    const GPtrArray *namesakes = known_as(self, entry->row->id);
    for (guint i = 0; i < namesakes->len; i++) {
        Registration *row = ((Known *)namesakes->pdata[i])->row;
        if (!row || g_strcmp0(row->project, entry->row->project) != 0)
            continue;
        g_autofree char *rules = host_entry_rules(entry, row->entry, !same);
        bool restricts = stored_entry_add_rules(&row->entry, span_of(rules));
        if (!(same && stored_entry_add_host(&row->entry, entry)) && !restricts)
            return true;
        g_autoptr(ServerSpec) spec = registration_spec(row, error);
        if (!spec || !registration_update(self->store, row, NULL, error))
            return false;
        if (!restricts)
            return true;
        g_ptr_array_add(notes, g_strdup("the registered server now has this file's restrictions too"));
        note_restrictions(spec, notes);
        return true;
    }
    g_autofree char *lost = host_entry_rules(entry, "{}", false);
    if (!g_str_equal(lost, "[]"))
        g_ptr_array_add(notes,
                        g_strdup("its restrictions do not bind the config file's server: copy them there"));
    return true;
}

static Fate settle_conflict(const Import *self, const HostEntry *entry, const ServerSpec *spec,
                            const GError *conflict, GPtrArray *notes) {
    bool same = is_present(self, spec);
    if (!same)
        g_ptr_array_add(
            notes,
            g_strconcat(conflict->message,
                        ", and it differs; `switchboard mcp add` can add this one under another name", NULL));
    g_autoptr(GError) error = NULL;
    if (restrict_namesake(self, entry, same, notes, &error))
        return same ? PRESENT : CLASH;
    g_ptr_array_add(notes, g_strdup(error->message));
    return FAILED;
}

static Fate import_entry(const Import *self, const HostEntry *entry, GPtrArray *notes) {
    g_autoptr(GError) error = NULL;
    g_autoptr(ServerSpec) spec = registration_spec(entry->row, &error);
    if (!spec) {
        g_ptr_array_add(notes, g_strdup(error->message));
        return FAILED;
    }
    if (spec_is_switchboard(spec)) {
        g_ptr_array_add(notes, g_strdup("it is Switchboard itself"));
        return ITSELF;
    }
    if (needs_trust(self, entry, spec)) {
        if (is_present(self, spec))
            return PRESENT;
        /* In full, since this is what the user is asked to trust; unexpanded, so it shows no variable's
         * value. */
        g_autofree char *shown = secrets_mask_credentials(spec, span_of(entry->row->entry));
        g_ptr_array_add(notes, g_steal_pointer(&shown));
        return UNTRUSTED;
    }
    Registration *row = register_batch_add(self->batch, entry->row, notes, &error);
    if (row) {
        add_known(self, spec_ref(spec), row);
        note_restrictions(spec, notes);
        return IMPORTED;
    }
    g_ptr_array_set_size(notes, 0);
    if (error_is(error, SB_ERROR_CONFLICT))
        return settle_conflict(self, entry, spec, error, notes);
    g_ptr_array_add(notes, g_strdup(error->message));
    return FAILED;
}

static void print_line(const char *indent, const char *text) {
    g_autofree char *shown = text_printable(text);
    printf("%s%s\n", indent, shown);
}

static void print_fate(Import *self, const HostEntry *entry, const char *id, Fate fate,
                       const GPtrArray *notes) {
    g_autofree char *heading = g_strdup_printf("%s (%s)", entry->file->path, entry->host);
    if (g_strcmp0(self->last_path, entry->file->path) != 0)
        print_line("", heading);
    self->last_path = entry->file->path;
    const char *project = entry->row->project;
    g_autofree char *word = g_strdelimit(g_strdup(fate_names[fate]), "_", ' ');
    g_autofree char *line = g_strconcat(id, ": ", word, project ? ", for " : NULL, project, NULL);
    print_line("  ", line);
    for (guint i = 0; i < notes->len; i++)
        print_line("    ", notes->pdata[i]);
}

static void write_texts(GString *out, const char *key, const GPtrArray *texts) {
    write_array(out, key);
    for (guint i = 0; i < texts->len; i++)
        write_string(out, NULL, texts->pdata[i]);
    write_array_end(out);
}

static bool is_usual_state_dir(const Invocation *invocation) {
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".local/state/switchboard", NULL);
    return g_str_equal(invocation->state_dir, usual);
}

static void append_folder_option(GString *command, const char *option, const char *folder) {
    g_autofree char *quoted = g_shell_quote(folder);
    g_string_append_printf(command, " %s %s", option, quoted);
}

/* Projects reuse names, so each has a command of its own. */
static void note_undo(Import *self, const char *project, const char *id) {
    if (!self->undo->len || g_strcmp0(self->undo_project, project) != 0) {
        g_string_append(self->undo, self->undo->len ? "; switchboard mcp remove" : "switchboard mcp remove");
        g_autofree char *state_dir = g_canonicalize_filename(self->invocation->state_dir, NULL);
        if (!is_usual_state_dir(self->invocation))
            append_folder_option(self->undo, "--state-dir", state_dir);
        if (project)
            append_folder_option(self->undo, "--from", project);
    }
    self->undo_project = project;
    g_string_append_printf(self->undo, " %s", id);
}

static void import_and_report(Import *self, const HostEntry *entry) {
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    Fate fate = import_entry(self, entry, notes);
    const char *id = entry->row->id;
    self->counts[fate]++;
    if (fate == IMPORTED)
        note_undo(self, entry->row->project, id);
    if (!self->invocation->json)
        print_fate(self, entry, id, fate, notes);
    write_object(self->json, NULL);
    write_string(self->json, "server_id", id);
    write_string(self->json, "outcome", fate_names[fate]);
    write_string(self->json, "file", entry->file->path);
    write_string(self->json, "project", entry->row->project);
    write_texts(self->json, "notes", notes);
    write_object_end(self->json);
}

static void write_path_option(GString *out, const char *option, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    write_string(out, NULL, option);
    write_string(out, NULL, absolute);
}

/* Hosts start their servers with a bare environment, so every path is spelt out. */
static char *replacing_entry(const Invocation *invocation) {
    g_autofree char *program = platform_executable();
    GString *out = g_string_new("{");
    write_string(out, "command", program);
    write_array(out, "args");
    write_string(out, NULL, "stdio");
    if (invocation->config_path)
        write_path_option(out, "--config", invocation->config_path);
    if (!is_usual_state_dir(invocation))
        write_path_option(out, "--state-dir", invocation->state_dir);
    write_array_end(out);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

static void print_summary(const Import *self, const char *entry) {
    printf("\nImported %u. No host's file was changed.\n", self->counts[IMPORTED]);
    if (self->counts[UNTRUSTED])
        puts(
            "A project's own file can come with a cloned repository. If you trust the entries shown in full\n"
            "above, run this again with --trust-project.");
    if (!self->counts[IMPORTED] && !self->counts[PRESENT])
        return;
    printf("\n`switchboard setup` changes the files for you. To do it by hand:\n"
           "Keep a copy of each file, then replace the imported entries in it with this one:\n\n"
           "  \"switchboard\": %s\n\n",
           entry);
    if (self->invocation->store_url)
        puts("Give it the store's URL as SWITCHBOARD_STORE in its \"env\".");
    if (self->counts[IMPORTED])
        print_line("To undo, put your copies back and run:\n\n  ", self->undo->str);
}

static void print_json(const Import *self, const HostConfigs *found, const char *entry) {
    write_array_end(self->json);
    write_texts(self->json, "files", found->files);
    write_texts(self->json, "errors", found->errors);
    write_texts(self->json, "notes", found->notes);
    write_span(self->json, "entry", span_of(entry));
    write_string(self->json, "undo", self->counts[IMPORTED] ? self->undo->str : NULL);
    printf("%s}\n", self->json->str);
}

static bool run_import(Invocation *invocation, GError **error) {
    gboolean trust = FALSE;
    const GOptionEntry entries[] = {
        {"trust-project", 0, 0, G_OPTION_ARG_NONE, &trust,
         "Also import commands from this folder's own files", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, entries, 0, 1, error))
        return false;
    g_auto(HostConfigs) found = host_configs_read(invocation->args[0]);
    for (guint i = 0; i < found.errors->len; i++)
        log_error("%s", (const char *)found.errors->pdata[i]);
    for (guint i = 0; i < found.notes->len; i++)
        log_warn("%s", (const char *)found.notes->pdata[i]);
    if (!found.entries->len)
        return !found.errors->len &&
               fail(error, SB_ERROR_NOT_FOUND, "found no servers in %s",
                    invocation->args[0] ? invocation->args[0] : "any host's usual files; name a file");
    g_autoptr(Service) service = backend_table_open_service(invocation, error);
    g_autoptr(RegisterBatch) batch = service ? register_batch_open(service->ingest, error) : NULL;
    if (!batch)
        return false;
    g_autoptr(GHashTable) known =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);

    g_autoptr(GString) json = g_string_new("{\"servers\":[");
    g_autoptr(GString) undo = g_string_new(NULL);
    Import import = {.invocation = invocation,
                     .batch = batch,
                     .known = known,
                     .store = service->store,
                     .trust = trust,
                     .json = json,
                     .undo = undo};
    if (!read_known(&import, service->ingest, error))
        return false;
    for (guint i = 0; i < found.entries->len; i++)
        import_and_report(&import, found.entries->pdata[i]);
    g_autofree char *entry = replacing_entry(invocation);
    if (invocation->json)
        print_json(&import, &found, entry);
    else
        print_summary(&import, entry);
    return !found.errors->len && !import.counts[FAILED];
}

const Command mcp_import_commands[] = {
    {"mcp import", "[FILE]", "Copy the servers of your hosts' config files into the store", run_import, true},
    {0},
};
