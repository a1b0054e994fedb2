#include "config/hosts/server_file.h"

#include "base/bounds.h"
#include "base/json/writer.h"
#include "config/folders.h"
#include "config/spec.h"

#include <string.h>

#define SUFFIX_CHARS 6

/* The entries that are served together, and so need different ids. */
typedef struct {
    ServerFile *file;
    const char *project;
    GPtrArray *entries;
    GHashTable *by_name;
} Group;

static void entry_free(void *data) {
    FileEntry *self = data;
    g_free(self->name);
    g_free(self->id);
    g_strfreev(self->keys);
    g_free(self->project);
    g_free(self->rules);
    g_free(self);
}

static void group_clear(Group *self) {
    g_ptr_array_unref(self->entries);
    g_hash_table_unref(self->by_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Group, group_clear)

static Group group_new(ServerFile *file, const char *project) {
    return (Group){file, project, g_ptr_array_new(), g_hash_table_new(g_str_hash, g_str_equal)};
}

static bool has_any(Span entry, const char *const *keys) {
    while (*keys && !span_get(entry, *keys).data)
        keys++;
    return *keys != NULL;
}

/* These hosts keep other things among their servers: Goose and Zed their extensions, opencode its overrides.
 */
static bool is_other_thing(const HostApp *app, Span entry) {
    g_autofree char *type = span_string(span_get(entry, "type"));
    return list_has((char **)NAMES("extensions", "context_servers", "mcp"), app->key) &&
           !has_any(entry, NAMES("command", "cmd", "url", "uri")) &&
           !list_has((char **)NAMES("stdio", "streamable_http", "local", "remote"), type ? type : "");
}

static GStrv keys_to(const char *const *map_keys, const char *name) {
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    g_strv_builder_addv(keys, (const char **)map_keys);
    g_strv_builder_add(keys, name);
    return g_strv_builder_end(keys);
}

static void add_map(Group *group, const char *const *keys, Span map, const HostApp *of_key) {
    ServerFile *file = group->file;
    for (SpanIter it = span_iter(map); it.in_object && span_next(&it);) {
        if (is_other_thing(of_key, it.value))
            continue;
        char *name = span_string(it.key);
        FileEntry *earlier = g_hash_table_lookup(group->by_name, name);
        if (earlier) {
            g_ptr_array_add(file->warnings,
                            g_strdup_printf("server \"%s\" appears twice, and the last counts", name));
            earlier->entry = it.value;
            g_free(name);
            continue;
        }
        FileEntry *entry = g_new(FileEntry, 1);
        *entry = (FileEntry){name, .keys = keys_to(keys, name), .entry = it.value,
                             .app = file->app == &host_app_unknown ? of_key : file->app,
                             .project = g_strdup(group->project),
                             /* A file that is no host's may be a copy of a project's. */
                             .in_project_file = file->project || file->app == &host_app_unknown};
        g_ptr_array_add(group->entries, entry);
        g_hash_table_insert(group->by_name, name, entry);
    }
}

static void add_usual_maps(Group *group, Span object) {
    for (const char *const *key = NAMES("mcpServers", "servers"); *key; key++)
        add_map(group, NAMES(*key), document_typed(group->file->document, object, *key, SPAN_OBJECT),
                &host_app_unknown);
}

/* In a file that is no host's, the key tells the dialect. */
static void add_root_maps(Group *group, Span root) {
    add_usual_maps(group, root);
    add_map(group, NAMES("mcp", "servers"), span_get(span_get(root, "mcp"), "servers"), &host_app_unknown);
    add_map(group, NAMES("mcp.servers"), span_get(root, "mcp.servers"), &host_app_unknown);
    for (const HostApp *app = host_apps; app->name; app++) {
        bool may_be_its = group->file->app == app || group->file->app == &host_app_unknown;
        if (may_be_its && !list_has((char **)NAMES("mcpServers", "servers"), app->key))
            add_map(group, NAMES(app->key), document_member(group->file->document, root, app->key), app);
    }
}

/* The suffix comes from the name, so that it does not change with the order of the entries. */
static char *distinct_id(const Group *group, GHashTable *taken, const char *name) {
    g_autofree char *id = spec_id_for(name);
    bool clashes = !g_str_equal(id, name) &&
                   (g_hash_table_contains(group->by_name, id) || g_hash_table_contains(taken, id));
    if (!clashes && g_utf8_strlen(id, -1) <= MAX_SERVER_ID)
        return g_steal_pointer(&id);
    char hash[HASH_SIZE];
    hash_text(name, hash);
    g_autofree char *start = text_cut(id, MAX_SERVER_ID - SUFFIX_CHARS - 1);
    return g_strdup_printf("%s-%.*s", start, SUFFIX_CHARS, hash);
}

/* Moves the group's entries to `entries`. */
static void finish(Group *group, GPtrArray *entries) {
    const ServerFile *file = group->file;
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < group->entries->len; i++) {
        FileEntry *entry = group->entries->pdata[i];
        entry->id = distinct_id(group, taken, entry->name);
        g_hash_table_add(taken, entry->id);
        GString *rules = g_string_new("[");
        RuleSubject subject = {entry->name, entry->entry, entry->project,
                               .in_project_file = entry->in_project_file};
        host_rules_write(file->rules, &subject, rules);
        /* Goose names a tool by its extension's "name", which need not be the key. */
        g_autofree char *own_name = span_string(span_get(entry->entry, "name"));
        subject.name = own_name;
        if (own_name && entry->app == host_app_named("goose") &&
            g_ascii_strcasecmp(own_name, entry->name) != 0)
            host_rules_write(file->rules, &subject, rules);
        write_array_end(rules);
        entry->rules = g_string_free(rules, FALSE);
        g_ptr_array_add(entries, entry);
    }
}

GPtrArray *server_file_entries_in(ServerFile *self, Span object) {
    GPtrArray *entries = g_ptr_array_new_with_free_func(entry_free);
    g_autoptr(HostRules) none = host_rules_new(); /* a host knows nothing of channels and users */
    ServerFile plain = *self;
    plain.rules = none;
    g_auto(Group) group = group_new(&plain, NULL);
    add_usual_maps(&group, object);
    finish(&group, entries);
    return entries;
}

/* Claude Code keeps each project's servers in its home file, and they outrank the user's. */
static void read_projects(ServerFile *self, Span projects) {
    for (SpanIter it = span_iter(projects); it.in_object && span_next(&it);) {
        g_autofree char *folder = span_string(it.key);
        g_auto(Group) group = group_new(self, folder);
        add_map(&group, NAMES("projects", folder, "mcpServers"), span_get(it.value, "mcpServers"),
                host_app_named("claude-code"));
        finish(&group, self->entries);
    }
}

static bool gather_rules(ServerFile *self, const HostPath *row, GError **error) {
    /* Its own entries need no overriding by themselves. */
    host_rules_add(self->rules, self->document, row->holds & ~(unsigned)HOLDS_OVERRIDES,
                   self->path ? self->path : "", NULL);
    if (!document_check(self->document, error) || !host_rules_gather(self->rules, self->app, NULL, error))
        return false;
    bool is_copilots_too = g_strcmp0(row->name, ".mcp.json") == 0;
    if (is_copilots_too && !host_rules_gather(self->rules, host_app_named("copilot"), NULL, error))
        return false;
    return self->project ? host_rules_gather(self->rules, self->app, self->project, error)
                         : host_rules_gather_here(self->rules, self->app, error);
}

static void check_rules(ServerFile *self) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < self->entries->len; i++)
        g_ptr_array_add(names, ((FileEntry *)self->entries->pdata[i])->name);
    g_ptr_array_add(names, NULL);
    if (self->entries->len)
        host_rules_check(self->rules, self->path, (char **)names->pdata, self->warnings);
}

ServerFile *server_file_read(Document *document, const char *path, GError **error) {
    const HostPath *row = NULL;
    g_autoptr(ServerFile) self = g_new(ServerFile, 1);
    *self = (ServerFile){document,
                         g_strdup(path),
                         host_app_of(path, &row),
                         .rules = host_rules_new(),
                         .entries = g_ptr_array_new_with_free_func(entry_free),
                         .warnings = g_ptr_array_new_with_free_func(g_free)};
    self->project = row->level == LEVEL_PROJECT ? host_file_project(path) : NULL;
    if (!gather_rules(self, row, error))
        return NULL;
    Span root = document_root(document);
    if (!self->project)
        read_projects(self, span_get(root, "projects"));
    g_auto(Group) group = group_new(self, self->project);
    add_root_maps(&group, root);
    finish(&group, self->entries);
    check_rules(self);
    return document_check(document, error) ? g_steal_pointer(&self) : NULL;
}

void server_file_free(ServerFile *self) {
    g_free(self->path);
    g_free(self->project);
    host_rules_free(self->rules);
    g_ptr_array_unref(self->entries);
    g_ptr_array_unref(self->warnings);
    g_free(self);
}
