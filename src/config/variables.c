#include "config/variables.h"

#include "base/text.h"
#include "config/folders.h"

#include <string.h>

/* One variable in a text. */
typedef struct {
    const char *start, *end;
    char *inner; /* without its dollar and braces */
} Reference;

static size_t name_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || g_ascii_isalpha(text[length]) || (length && g_ascii_isdigit(text[length])))
        length++;
    return length;
}

const char *variables_get(const char *name) {
    const char *value = g_getenv(name);
    for (const char *const *opening = NAMES("$", "${", "${env:"); value && *opening; opening++) {
        g_autofree char *placeholder = g_strconcat(*opening, name, (*opening)[1] ? "}" : "", NULL);
        if (g_str_equal(value, placeholder))
            return NULL;
    }
    return value;
}

/* The first one from `p` on. Its `inner` is NULL if there is none. */
static Reference find_reference(const char *p, VariableSyntax syntax) {
    for (; *p && syntax != SYNTAX_NONE; p++) {
        size_t bare = syntax == SYNTAX_BARE && *p == '$' ? name_length(p + 1) : 0;
        if (bare)
            return (Reference){p, p + 1 + bare, g_strndup(p + 1, bare)};
        bool opens = syntax == SYNTAX_OPENCODE ? !strncmp(p, "{env:", 5) || !strncmp(p, "{file:", 6)
                                               : p[0] == '$' && p[1] == '{';
        if (!opens)
            continue;
        const char *inner = strchr(p, '{') + 1;
        const char *close = strchr(inner, '}');
        if (!close)
            break;
        return (Reference){p, close + 1, g_strndup(inner, close - inner)};
    }
    return (Reference){0};
}

/* A server that is given its workspace is mostly given the run of it, so that is never all of the home
 * folder. */
static char *workspace_folder(const Variables *self, const char *name, GError **error) {
    if (!folders_holds_home(self->workspace))
        return g_strdup(self->workspace);
    g_auto(GStrv) folders = folders_current();
    for (char **folder = folders; *folder; folder++)
        if (!folders_holds_home(*folder))
            return g_strdup(*folder);
    fail(error, SB_ERROR_INVALID,
         "${%s} has no value: Switchboard was started in %s, which is no project; start it in one, or give "
         "the path",
         name, folders[0]);
    return NULL;
}

static bool append_workspace(const Variables *self, GString *out, const char *name, GError **error) {
    g_autofree char *folder = workspace_folder(self, name, error);
    if (!folder)
        return false;
    g_autofree char *last = g_path_get_basename(folder);
    g_string_append(out, g_str_has_suffix(name, "Basename") ? last : folder);
    return true;
}

static void append_secret(const Variables *self, GString *out, const char *value) {
    g_string_append(out, value);
    if (self->values)
        g_ptr_array_add(self->values, g_strdup(value));
}

static bool append_file(const Variables *self, GString *out, const char *name, GError **error) {
    g_autofree char *path = folders_resolve(name, self->workspace);
    g_autofree char *contents = NULL;
    if (!g_file_get_contents(path, &contents, NULL, error))
        return false;
    append_secret(self, out, g_strstrip(contents + text_bom_size(contents)));
    return true;
}

static bool append_unset(const Variables *self, GString *out, const Reference *reference, const char *name,
                         GError **error) {
    if (g_str_equal(name, "CLAUDE_PROJECT_DIR")) /* Claude Code sets it for every server */
        return append_workspace(self, out, name, error);
    if (self->unset == UNSET_FAILS || (self->unset == UNSET_STAYS && !g_str_equal(name, reference->inner)))
        return fail(error, SB_ERROR_INVALID, "the variable %s is not set", name);
    if (self->unset == UNSET_STAYS)
        g_string_append_len(out, reference->start, reference->end - reference->start);
    if (self->missing && !g_ptr_array_find_with_equal_func(self->missing, name, g_str_equal, NULL))
        g_ptr_array_add(self->missing, g_strdup(name));
    return true;
}

static bool append_from_environment(const Variables *self, GString *out, const Reference *reference,
                                    GError **error) {
    const char *start = reference->inner + (g_str_has_prefix(reference->inner, "env:") ? strlen("env:") : 0);
    g_autofree char *name = g_strndup(start, name_length(start));
    const char *rest = start + strlen(name);
    const char *value = variables_get(name);
    bool has_default = g_str_has_prefix(rest, ":-");
    /* Hosts expand from their own environment; the entry's is what the command would have filled in. */
    if (!value && !has_default)
        value = g_environ_getenv(self->own, name);
    if (!*name || (*rest && !has_default))
        g_string_append_len(out, reference->start, reference->end - reference->start);
    else if (has_default && (!value || !*value))
        g_string_append(out, rest + 2);
    else if (!value)
        return append_unset(self, out, reference, name, error);
    else if (list_has((char **)NAMES("HOME", "PATH", "PWD"), name))
        g_string_append(out, value);
    else
        append_secret(self, out, value);
    return true;
}

static bool append_variable(const Variables *self, GString *out, const Reference *reference, GError **error) {
    const char *inner = reference->inner;
    if (list_has((char **)NAMES("workspaceFolder", "workspaceRoot", "workspaceFolderBasename"), inner))
        return append_workspace(self, out, inner, error);
    if (list_has((char **)NAMES("userHome", "pathSeparator", "/"), inner)) {
        g_string_append(out, g_str_equal(inner, "userHome") ? g_get_home_dir() : G_DIR_SEPARATOR_S);
        return true;
    }
    if (g_str_has_prefix(inner, "file:"))
        return append_file(self, out, inner + strlen("file:"), error);
    for (const char *const *kind = NAMES("input:", "command:", "config:", "workspaceFolder:"); *kind; kind++)
        if (g_str_has_prefix(inner, *kind))
            return fail(error, SB_ERROR_INVALID, "${%s} has a value only inside VS Code; use ${VAR} instead",
                        inner);
    return append_from_environment(self, out, reference, error);
}

char *variables_expand(const Variables *self, const char *text, GError **error) {
    g_autoptr(GString) out = g_string_new(NULL);
    for (;;) {
        Reference reference = find_reference(text, self->syntax);
        g_autofree char *inner = reference.inner;
        if (!inner)
            return g_strconcat(out->str, text, NULL);
        g_string_append_len(out, text, reference.start - text);
        if (!append_variable(self, out, &reference, error))
            return NULL;
        text = reference.end;
    }
}

void variables_list(VariableSyntax syntax, const char *text, GPtrArray *names) {
    for (Reference r; (r = find_reference(text, syntax)).inner; text = r.end) {
        const char *start = r.inner + (g_str_has_prefix(r.inner, "env:") ? strlen("env:") : 0);
        size_t length = name_length(start);
        if (length && (!start[length] || g_str_has_prefix(start + length, ":-")))
            g_ptr_array_add(names, g_strndup(start, length));
        g_free(r.inner);
    }
}
