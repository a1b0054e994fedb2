#include "cli/setup/needs.h"

#include "base/json/writer.h"
#include "config/spec_read.h"
#include "ingest/reconcile.h"

#include <string.h>

#define WORKSPACE_NAMES "workspaceFolder", "workspaceRoot", "workspaceFolderBasename"

static bool counts_on_folder(const ServerSpec *spec) {
    for (char **word = spec->argv; word && *word; word++) {
        g_autofree char *path = g_build_filename(spec->folder, *word, NULL);
        if (**word && !g_path_is_absolute(*word) && g_file_test(path, G_FILE_TEST_EXISTS))
            return true;
    }
    return false;
}

static void write_set(GString *out, const char *key, char **list) {
    g_auto(GStrv) sorted = g_strdupv(list);
    list_sort(sorted);
    write_list(out, key, sorted);
}

static ServerSpec *without_inherited(const ServerSpec *spec, const Registration *row) {
    if (!row || !span_get(span_of(row->entry), "inheritEnv").data)
        return spec_ref(spec);
    g_autoptr(GString) entry = g_string_new("{");
    write_members(entry, span_of(row->entry), NAMES("inheritEnv"));
    write_object_end(entry);
    Registration plain = *row;
    plain.entry = entry->str;
    return registration_spec(&plain, NULL);
}

char *needs_identity(const ServerSpec *whole, const Registration *row) {
    g_autoptr(ServerSpec) spec = without_inherited(whole, row);
    g_autoptr(GString) text = g_string_new(NULL);
    write_string(text, "project", row ? row->project : NULL);
    write_list(text, "argv", spec->argv);
    write_set(text, "env", spec->env);
    bool has_folder = row && span_is_given(span_get(span_of(row->entry), "cwd"));
    write_string(text, "folder", has_folder || counts_on_folder(spec) ? spec->folder : NULL);
    write_string(text, "url", spec->url);
    write_set(text, "headers", spec->headers);
    write_string(text, "client", spec->oauth.client_id);
    /* These name the variables that are unset, and so were left out above. */
    write_string(text, "unset", spec->warning && !needs_unmet(spec) ? spec->warning : NULL);
    write_string(text, "problem", spec->problem);
    /* One with neither a command nor a URL only switches a name off. */
    write_string(text, "name", spec->argv || spec->url ? NULL : spec->id);
    char hash[HASH_SIZE];
    hash_text(text->str, hash);
    return g_strdup(hash);
}

/* Depth is bounded by the parser. */
static void list_names(Span value, VariableSyntax syntax, bool are_names, GPtrArray *names) {
    g_autofree char *text = span_string(value);
    if (text && are_names)
        g_ptr_array_add(names, g_steal_pointer(&text));
    else if (text)
        variables_list(syntax, text, names);
    for (SpanIter it = span_iter(value); span_next(&it);) {
        g_autofree char *key = it.in_object ? span_string(it.key) : g_strdup("");
        bool holds_names =
            list_has((char **)NAMES("env_vars", "env_keys", "env_http_headers", "bearer_token_env_var"), key);
        if (!list_has((char **)NAMES(IMPORTED_KEY, "source"), key))
            list_names(it.value, syntax, are_names || holds_names, names);
    }
}

static GStrv all_names(const Registration *row) {
    Span entry = span_of(row->entry);
    g_autofree char *host = span_string(span_get(span_get(entry, IMPORTED_KEY), "host"));
    GPtrArray *names = g_ptr_array_new();
    if (row->expand_variables)
        list_names(entry, host_app_named(host)->variables, false, names);
    return list_finish(names);
}

GStrv needs_variables(const ServerSpec *spec, const Registration *row) {
    g_auto(GStrv) all = all_names(row);
    GPtrArray *names = g_ptr_array_new();
    for (char **name = all; *name; name++) {
        const char *own = g_environ_getenv(spec->env, *name);
        bool is_its_own = !variables_get(*name) && !text_is_blank(own) && !strstr(own, *name);
        bool comes_anyway = list_has((char **)NAMES(WORKSPACE_NAMES, "userHome", "pathSeparator", "HOME",
                                                    "PATH", "PWD", "CLAUDE_PROJECT_DIR"),
                                     *name);
        if (!is_its_own && !comes_anyway &&
            !g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL))
            g_ptr_array_add(names, g_strdup(*name));
    }
    return list_finish(names);
}

bool needs_workspace(const Registration *row) {
    g_auto(GStrv) all = all_names(row);
    for (const char *const *name = NAMES(WORKSPACE_NAMES); *name; name++)
        if (list_has(all, *name))
            return true;
    return false;
}

const char *needs_unmet(const ServerSpec *spec) {
    /* Unset variables come last in a warning. */
    return spec->warning && !g_str_has_prefix(spec->warning, "the variable ") ? spec->warning : NULL;
}
