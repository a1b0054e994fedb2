#include "cli/host_configs.h"

#include "base/json/writer.h"
#include "config/folders.h"
#include "config/formats/splice.h"
#include "config/spec_read.h"

#include <string.h>

static void entry_free(void *data) {
    HostEntry *self = data;
    registration_free(self->row);
    g_free(self);
}

static void source_free(void *data) {
    Document *document = ((ServerFile *)data)->document;
    server_file_free(data);
    document_free(document);
}

static void write_origin(GString *out, const FileEntry *entry) {
    write_string(out, "host", entry->app->name);
    write_string(out, "name", entry->name);
    write_bool(out, "in_project_file", entry->in_project_file);
}

/* The entry as written, with all that is needed to read it away from its file. */
static char *entry_to_store(const FileEntry *entry) {
    if (span_type(entry->entry) != SPAN_OBJECT)
        return span_dup(entry->entry);
    GString *out = g_string_new("{");
    write_members(out, entry->entry,
                  entry->app->keeps_tokens ? NAMES(IMPORTED_KEY, "oauth") : NAMES(IMPORTED_KEY));
    write_object(out, IMPORTED_KEY);
    write_origin(out, entry);
    write_span(out, "rules", span_of(entry->rules));
    write_object_end(out);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

/* Looks at decoded text, since an escape such as \u0024 would hide a variable. Depth is bounded by the
 * parser. */
static bool runs_or_reads(Span value) {
    g_autofree char *text = span_string(value);
    if (text)
        return strchr(text, '$') || strstr(text, "{env:") || strstr(text, "{file:");
    for (SpanIter it = span_iter(value); span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        if ((key &&
             list_has((char **)NAMES("command", "cmd", "env_http_headers", "bearer_token_env_var"), key)) ||
            runs_or_reads(it.value))
            return true;
    }
    return false;
}

/* A user's own entries have no folder: like the host, Switchboard runs them where it was started. */
static void add_entries(HostConfigs *found, const ServerFile *file, bool named) {
    g_autofree char *here = file->app == &host_app_unknown ? g_get_current_dir() : NULL;
    for (guint i = 0; i < file->entries->len; i++) {
        const FileEntry *read = file->entries->pdata[i];
        Registration row = {.id = g_strdup(read->id),
                            .entry = entry_to_store(read),
                            .folder = g_strdup(read->project ? read->project : here),
                            .project = g_strdup(read->project),
                            .expand_variables = true,
                            .allow_private = true};
        HostEntry entry = {g_memdup2(&row, sizeof row),
                           file,
                           read,
                           read->app == &host_app_unknown ? file->app->title : read->app->title,
                           file->project && !named,
                           runs_or_reads(read->entry)};
        g_ptr_array_add(found->entries, g_memdup2(&entry, sizeof entry));
    }
}

static void note_our_sections(HostConfigs *found, const char *path, Span root) {
    for (const char *const *key = NAMES("governance", "channels", "users"); *key; key++)
        if (span_get(root, *key).data)
            g_ptr_array_add(
                found->notes,
                g_strdup_printf("%s: its \"%s\" is not imported, and holds only in the config file", path,
                                *key));
}

static void read_file(HostConfigs *found, const char *path, bool named) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Document) document = document_read(path, &error);
    ServerFile *file = document ? server_file_read(document, path, &error) : NULL;
    if (!file) {
        g_ptr_array_add(found->errors, g_strdup(error->message));
        g_ptr_array_add(found->unread, (void *)host_app_of(path, &(const HostPath *){0}));
        return;
    }
    document = NULL; /* it goes with the file */
    g_ptr_array_add(found->sources, file);
    add_entries(found, file, named);
    if (!file->entries->len)
        return;
    g_ptr_array_add(found->files, g_strdup(path));
    for (guint i = 0; i < file->warnings->len; i++)
        g_ptr_array_add(found->notes, g_strdup(file->warnings->pdata[i]));
    note_our_sections(found, path, document_root(file->document));
}

static gboolean is_same_file(const void *a, const void *b) {
    return folders_same(a, b);
}

/* `project` is NULL for the user's files. */
static void read_level(HostConfigs *found, GPtrArray *seen, const char *project) {
    for (const HostApp *app = host_apps; app->name; app++)
        for (const HostPath *row = app->paths; row->holds; row++) {
            bool wanted = row->holds & HOLDS_SERVERS && row->level == (project ? LEVEL_PROJECT : LEVEL_USER);
            g_auto(GStrv) files = wanted ? host_path_files(row, project) : NULL;
            for (char **file = files; file && *file; file++) {
                if (!g_file_test(*file, G_FILE_TEST_IS_REGULAR) ||
                    g_ptr_array_find_with_equal_func(seen, *file, is_same_file, NULL))
                    continue;
                g_ptr_array_add(seen, g_strdup(*file));
                read_file(found, *file, false);
            }
        }
}

HostConfigs host_configs_read(const char *path) {
    HostConfigs found = {
        g_ptr_array_new_with_free_func(entry_free), g_ptr_array_new_with_free_func(source_free),
        g_ptr_array_new_with_free_func(g_free),     g_ptr_array_new(),
        g_ptr_array_new_with_free_func(g_free),     g_ptr_array_new_with_free_func(g_free)};
    g_autofree char *here = g_get_current_dir();
    if (path) {
        g_autofree char *absolute = g_canonicalize_filename(path, here);
        read_file(&found, absolute, true);
        return found;
    }
    /* Users' files come first: run from the home folder, they must not be taken for a project's. */
    g_autoptr(GPtrArray) seen = g_ptr_array_new_with_free_func(g_free);
    read_level(&found, seen, NULL);
    read_level(&found, seen, here);
    return found;
}

void host_configs_clear(HostConfigs *self) {
    g_clear_pointer(&self->entries, g_ptr_array_unref);
    g_clear_pointer(&self->sources, g_ptr_array_unref);
    g_clear_pointer(&self->unread, g_ptr_array_unref);
    g_clear_pointer(&self->files, g_ptr_array_unref);
    g_clear_pointer(&self->errors, g_ptr_array_unref);
    g_clear_pointer(&self->notes, g_ptr_array_unref);
}

static bool holds_item(Span list, Span item) {
    for (SpanIter it = span_iter(list); span_next(&it);)
        if (span_means_same(it.value, item))
            return true;
    return false;
}

static bool is_about_tools(Span rule) {
    g_autoptr(GString) all = g_string_new("{");
    g_autoptr(GString) of_tools = g_string_new("{");
    restrictions_copy(all, rule, false);
    return restrictions_copy(of_tools, rule, true) && g_string_equal(all, of_tools);
}

/* What the entry itself restricts, as a rule; NULL if the stored one says the same already. */
static char *own_rule(const HostEntry *self, Span stored, bool tools_only) {
    g_autoptr(GString) own = g_string_new("{");
    g_autoptr(GString) known = g_string_new("{");
    restrictions_copy(known, stored, tools_only);
    if (!restrictions_copy(own, span_of(self->row->entry), tools_only) || g_string_equal(own, known))
        return NULL;
    write_string(own, "file", self->file->path);
    return g_strconcat(own->str, "}", NULL);
}

char *host_entry_rules(const HostEntry *self, const char *stored_entry, bool tools_only) {
    GString *out = g_string_new("[");
    g_autofree char *own = own_rule(self, span_of(stored_entry), tools_only);
    write_span(out, NULL, span_of(own));
    for (SpanIter it = span_iter(span_of(self->read->rules)); span_next(&it);)
        if (!tools_only || is_about_tools(it.value))
            write_span(out, NULL, it.value);
    write_array_end(out);
    return g_string_free(out, FALSE);
}

static bool extend_imported(char **entry, const char *key, Span items) {
    Span stored = span_of(*entry);
    Span imported = span_get(stored, IMPORTED_KEY);
    Span known = span_get(imported, key);
    g_autoptr(GString) out = g_string_new("{");
    write_members(out, stored, NAMES(IMPORTED_KEY));
    write_object(out, IMPORTED_KEY);
    write_members(out, imported, NAMES(key));
    write_array(out, key);
    for (SpanIter it = span_iter(known); span_next(&it);)
        write_span(out, NULL, it.value);
    size_t unchanged = out->len;
    for (SpanIter it = span_iter(items); span_next(&it);)
        if (!holds_item(known, it.value))
            write_span(out, NULL, it.value);
    if (out->len == unchanged)
        return false;
    g_free(*entry);
    *entry = g_strconcat(out->str, "]}}", NULL);
    return true;
}

bool stored_entry_add_rules(char **entry, Span rules) {
    return extend_imported(entry, "rules", rules);
}

bool stored_entry_add_host(char **entry, const HostEntry *also) {
    Span first = span_get(span_of(*entry), IMPORTED_KEY);
    if (span_is_string(span_get(first, "host"), also->read->app->name) &&
        span_is_string(span_get(first, "name"), also->read->name))
        return false;
    g_autoptr(GString) origins = g_string_new("[{");
    write_origin(origins, also->read);
    return extend_imported(entry, "also", span_of(g_string_append(origins, "}]")->str));
}
