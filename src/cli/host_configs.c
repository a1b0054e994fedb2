#include "cli/host_configs.h"

#include "base/json/writer.h"
#include "config/config.h"
#include "config/variables.h"

#include <string.h>

typedef enum {
    VARIABLES_BRACED, /* ${VAR}, ${env:VAR} and the editors' own */
    VARIABLES_NONE,
    VARIABLES_BARE, /* $VAR too */
} Dialect;

typedef enum { IN_HOME, IN_APPS, IN_PROJECT } Place;

typedef struct {
    const char *name;
    const char *path;
    Place place;
    Dialect dialect;
} Host;

/* Users' files come first: run from the home folder, they must not be taken for a project's. */
static const Host hosts[] = {
    {"Claude Code", ".claude.json", IN_HOME, VARIABLES_BRACED},
    {"Claude Desktop", "Claude/claude_desktop_config.json", IN_APPS, VARIABLES_NONE},
    {"Cursor", ".cursor/mcp.json", IN_HOME, VARIABLES_BRACED},
    {"VS Code", "Code/User/mcp.json", IN_APPS, VARIABLES_BRACED},
    {"VS Code", "Code/User/settings.json", IN_APPS, VARIABLES_BRACED},
    {"Windsurf", ".codeium/windsurf/mcp_config.json", IN_HOME, VARIABLES_BRACED},
    {"Windsurf", ".config/devin/mcp_config.json", IN_HOME, VARIABLES_BRACED},
    {"Gemini CLI", ".gemini/settings.json", IN_HOME, VARIABLES_BARE},
    {"Claude Code", ".mcp.json", IN_PROJECT, VARIABLES_BRACED},
    {"Cursor", ".cursor/mcp.json", IN_PROJECT, VARIABLES_BRACED},
    {"VS Code", ".vscode/mcp.json", IN_PROJECT, VARIABLES_BRACED},
    {"VS Code", ".vscode/settings.json", IN_PROJECT, VARIABLES_BRACED},
    {"Gemini CLI", ".gemini/settings.json", IN_PROJECT, VARIABLES_BARE},
};
static const Host unknown_host = {"a host", NULL, IN_HOME, VARIABLES_BRACED};

typedef struct {
    HostConfigs *found;
    GStrv declined; /* the servers of this folder's .mcp.json that the user turned down */
    bool named;     /* the user named the file, which is to trust it */
    const Host *host;
    const char *path;
    Document *document;
    const char *folder, *project;
    GStrv allowed, denied; /* names */
} Reader;

static void entry_free(void *data) {
    HostEntry *self = data;
    registration_free(self->row);
    g_free(self->path);
    g_free(self);
}

/* Copies a member, with `$VAR` as `${VAR}` in its strings. Depth is bounded by the parser. */
static void write_braced(GString *out, const char *key, Span value) {
    SpanType type = span_type(value);
    if (type == SPAN_STRING) {
        g_autofree char *text = span_string(value);
        g_autofree char *braced = variables_brace(text);
        write_string(out, key, braced);
    } else if (type == SPAN_ARRAY || type == SPAN_OBJECT) {
        (type == SPAN_ARRAY ? write_array : write_object)(out, key);
        for (SpanIter it = span_iter(value); span_next(&it);) {
            g_autofree char *name = span_string(it.key);
            write_braced(out, name, it.value);
        }
        (type == SPAN_ARRAY ? write_array_end : write_object_end)(out);
    } else {
        write_span(out, key, value);
    }
}

static char *rewrite_entry(const Reader *r, const char *name, Span entry) {
    g_autoptr(GString) text = g_string_new(NULL);
    (r->host->dialect == VARIABLES_BARE ? write_braced : write_span)(text, NULL, entry);
    if (!list_has(r->denied, name) && (!r->allowed || list_has(r->allowed, name)))
        return g_strdup(text->str);
    GString *off = g_string_new("{");
    write_members(off, span_of(text->str), NAMES("disabled"));
    write_bool(off, "disabled", true);
    write_object_end(off);
    return g_string_free(off, FALSE);
}

static bool runs_or_reads(const char *entry) {
    g_autoptr(GString) plain = g_string_new(NULL);
    write_braced(plain, NULL, span_of(entry)); /* also undoes escapes such as \u0024 */
    return span_get(span_of(entry), "command").data || strstr(plain->str, "${");
}

static void read_map(Reader *r, Span map) {
    for (SpanIter it = span_iter(span_type(map) == SPAN_OBJECT ? map : (Span){0}); span_next(&it);) {
        Registration row = {.id = span_string(it.key),
                            .folder = g_strdup(r->folder),
                            .project = g_strdup(r->project),
                            .expand_variables = r->host->dialect != VARIABLES_NONE,
                            .allow_private = true};
        row.entry = rewrite_entry(r, row.id, it.value);
        HostEntry entry = {g_memdup2(&row, sizeof row), g_strdup(r->path), r->host->name,
                           r->host->place == IN_PROJECT && !r->named && runs_or_reads(row.entry)};
        g_ptr_array_add(r->found->entries, g_memdup2(&entry, sizeof entry));
    }
}

/* Claude Code's home file has a section for each project. */
static void read_projects(Reader *r, Span projects) {
    g_autofree char *here = g_get_current_dir();
    for (SpanIter it = span_iter(span_type(projects) == SPAN_OBJECT ? projects : (Span){0});
         span_next(&it);) {
        g_autofree char *folder = span_string(it.key);
        g_auto(GStrv) denied = document_list(r->document, it.value, "disabledMcpServers");
        Reader project = *r;
        project.folder = project.project = folder;
        project.denied = denied;
        read_map(&project, span_get(it.value, "mcpServers"));
        if (g_str_equal(folder, here) && !r->declined)
            r->declined = document_list(r->document, it.value, "disabledMcpjsonServers");
    }
}

static void read_document(Reader *r) {
    Span root = document_root(r->document);
    Span mcp = span_get(root, "mcp");
    if (r->host->place != IN_PROJECT)
        read_projects(r, span_get(root, "projects"));
    g_auto(GStrv) allowed = document_list(r->document, mcp, "allowed");
    g_auto(GStrv) excluded = document_list(r->document, mcp, "excluded");
    Reader file = *r;
    file.allowed = allowed;
    file.denied = g_str_has_suffix(r->path, "/.mcp.json") ? r->declined : excluded;
    read_map(&file, document_typed(r->document, root, "mcpServers", SPAN_OBJECT));
    read_map(&file, document_typed(r->document, root, "servers", SPAN_OBJECT));
    read_map(&file, span_get(mcp, "servers"));
    read_map(&file, span_get(root, "mcp.servers"));
    if (span_get(root, "channels").data || span_get(root, "users").data)
        g_ptr_array_add(r->found->notes,
                        g_strdup_printf("%s: its \"channels\" and \"users\" are not imported", r->path));
}

/* A user's own entries have no folder: like the host, Switchboard runs them where it was started. */
static void read_file(Reader *r, const Host *host, const char *path) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Document) document = document_read(path, &error);
    g_autofree char *folder = host->place == IN_PROJECT ? config_workspace(path)
                              : host->path              ? NULL
                                                        : g_get_current_dir();
    guint before = r->found->entries->len;
    if (document) {
        r->host = host;
        r->path = path;
        r->document = document;
        r->folder = folder;
        r->project = host->place == IN_PROJECT ? folder : NULL;
        read_document(r);
    }
    if (!document || !document_check(document, &error)) {
        g_ptr_array_add(r->found->errors, g_strdup(error->message));
        g_ptr_array_set_size(r->found->entries, (int)before);
    } else if (r->found->entries->len > before) {
        g_ptr_array_add(r->found->files, g_strdup(path));
    }
}

static char *usual_path(const Host *host) {
#ifdef __APPLE__
    g_autofree char *apps = g_build_filename(g_get_home_dir(), "Library/Application Support", NULL);
#else
    const char *apps = g_get_user_config_dir();
#endif
    const char *base = host->place == IN_HOME ? g_get_home_dir() : host->place == IN_APPS ? apps : NULL;
    return g_canonicalize_filename(host->path, base);
}

static const Host *host_of(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        g_autofree char *usual = usual_path(&hosts[i]);
        /* Elsewhere, a name that only one host uses still tells the dialect. */
        const char *name =
            hosts[i].dialect == VARIABLES_NONE ? strrchr(hosts[i].path, '/') + 1 : hosts[i].path;
        g_autofree char *ending = g_strconcat("/", name, NULL);
        bool anywhere = hosts[i].place == IN_PROJECT || hosts[i].dialect == VARIABLES_NONE;
        if (g_str_equal(usual, path) || (anywhere && g_str_has_suffix(path, ending)))
            return &hosts[i];
    }
    return &unknown_host;
}

static void read_usual_files(Reader *r) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        g_autofree char *path = usual_path(&hosts[i]);
        if (g_hash_table_add(seen, g_strdup(path)) && g_file_test(path, G_FILE_TEST_IS_REGULAR))
            read_file(r, &hosts[i], path);
    }
    g_autofree char *codex = g_build_filename(g_get_home_dir(), ".codex/config.toml", NULL);
    if (g_file_test(codex, G_FILE_TEST_EXISTS))
        g_ptr_array_add(
            r->found->notes,
            g_strdup_printf("%s is TOML, which is not read; add its servers with `switchboard mcp add`",
                            codex));
}

HostConfigs host_configs_read(const char *path) {
    HostConfigs found = {g_ptr_array_new_with_free_func(entry_free), g_ptr_array_new_with_free_func(g_free),
                         g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    Reader reader = {.found = &found, .named = path != NULL};
    g_autofree char *absolute = path ? g_canonicalize_filename(path, NULL) : NULL;
    if (absolute)
        read_file(&reader, host_of(absolute), absolute);
    else
        read_usual_files(&reader);
    g_strfreev(reader.declined);
    return found;
}

void host_configs_clear(HostConfigs *self) {
    g_clear_pointer(&self->entries, g_ptr_array_unref);
    g_clear_pointer(&self->files, g_ptr_array_unref);
    g_clear_pointer(&self->errors, g_ptr_array_unref);
    g_clear_pointer(&self->notes, g_ptr_array_unref);
}
