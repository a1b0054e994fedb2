#include "config/variables.h"

#include "base/text.h"

#include <string.h>

static size_t name_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || g_ascii_isalpha(text[length]) || (length && g_ascii_isdigit(text[length])))
        length++;
    return length;
}

char *variables_brace(const char *text) {
    GString *out = g_string_new(NULL);
    for (const char *p = text; *p; p++) {
        size_t length = *p == '$' ? name_length(p + 1) : 0;
        if (length)
            g_string_append_printf(out, "${%.*s}", (int)length, p + 1);
        else
            g_string_append_c(out, *p);
        p += length;
    }
    return g_string_free(out, FALSE);
}

static char *editor_variable(const Variables *self, const char *name) {
    if (g_str_equal(name, "userHome"))
        return g_strdup(g_get_home_dir());
    if (g_str_equal(name, "workspaceFolder"))
        return g_strdup(self->workspace);
    if (g_str_equal(name, "workspaceFolderBasename"))
        return g_path_get_basename(self->workspace);
    if (g_str_equal(name, "pathSeparator") || g_str_equal(name, "/"))
        return g_strdup(G_DIR_SEPARATOR_S);
    return NULL;
}

static void append_secret(const Variables *self, GString *out, const char *value) {
    g_string_append(out, value);
    if (self->values)
        g_ptr_array_add(self->values, g_strdup(value));
}

static bool append_file(const Variables *self, GString *out, const char *name, GError **error) {
    g_autofree char *path = g_str_has_prefix(name, "~/") ? g_build_filename(g_get_home_dir(), name + 2, NULL)
                                                         : g_canonicalize_filename(name, self->workspace);
    g_autofree char *contents = NULL;
    if (!g_file_get_contents(path, &contents, NULL, error))
        return false;
    append_secret(self, out, g_strstrip(contents));
    return true;
}

/* `inner` is what stands between the braces. */
static bool append_variable(const Variables *self, GString *out, const char *inner, GError **error) {
    g_autofree char *known = editor_variable(self, inner);
    if (known) {
        g_string_append(out, known);
        return true;
    }
    if (g_str_has_prefix(inner, "file:"))
        return append_file(self, out, inner + strlen("file:"), error);
    if (g_str_has_prefix(inner, "input:") || g_str_has_prefix(inner, "command:") ||
        g_str_has_prefix(inner, "config:"))
        return fail(error, SB_ERROR_INVALID, "${%s} has a value only inside VS Code; use ${VAR} instead",
                    inner);

    const char *start = g_str_has_prefix(inner, "env:") ? inner + strlen("env:") : inner;
    g_autofree char *name = g_strndup(start, name_length(start));
    const char *rest = start + strlen(name);
    const char *value = g_getenv(name);
    bool has_default = g_str_has_prefix(rest, ":-");
    if (!*name || (*rest && !has_default))
        g_string_append_printf(out, "${%s}", inner);
    else if (has_default && (!value || !*value))
        g_string_append(out, rest + 2);
    else if (!value)
        return fail(error, SB_ERROR_INVALID, "the variable %s is not set", name);
    else if (g_str_equal(name, "HOME") || g_str_equal(name, "PATH") || g_str_equal(name, "PWD"))
        g_string_append(out, value);
    else
        append_secret(self, out, value);
    return true;
}

char *variables_expand(const Variables *self, const char *text, GError **error) {
    g_autofree char *braced = self->bare ? variables_brace(text) : NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    const char *p = braced ? braced : text;
    for (const char *open; (open = strstr(p, "${"));) {
        const char *close = strchr(open, '}');
        if (!close)
            break;
        g_string_append_len(out, p, open - p);
        g_autofree char *inner = g_strndup(open + 2, close - open - 2);
        if (!append_variable(self, out, inner, error))
            return NULL;
        p = close + 1;
    }
    return g_strconcat(out->str, p, NULL);
}

static char *dotenv_value(char *value) {
    const char *close = *value == '"' || *value == '\'' ? strrchr(value + 1, *value) : NULL;
    if (close)
        return g_strndup(value + 1, close - value - 1);
    const char *comment = strstr(value, " #");
    return g_strchomp(comment ? g_strndup(value, comment - value) : g_strdup(value));
}

bool variables_read_file(const char *path, GStrv *env, GError **error) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    g_auto(GStrv) lines = g_strsplit(text + text_bom_size(text), "\n", -1);
    for (int i = 0; lines[i]; i++) {
        char *line = g_strstrip(lines[i]);
        if (!*line || *line == '#')
            continue;
        line += g_str_has_prefix(line, "export ") ? strlen("export ") : 0;
        g_autofree char *name = g_strndup(line, name_length(line));
        char *rest = g_strchug(line + strlen(name));
        if (!*name || *rest != '=')
            return fail(error, SB_ERROR_INVALID, "%s:%d: expected NAME=value", path, i + 1);
        g_autofree char *value = dotenv_value(g_strchug(rest + 1));
        *env = g_environ_setenv(*env, name, value, TRUE);
    }
    return true;
}
