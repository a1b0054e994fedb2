#include "config/env_file.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t"
#define MAX_FILE_BYTES (1 << 20) /* more than a process's whole environment may hold on most systems */

static const char *skip_blanks(const char *p) {
    return p + strspn(p, BLANKS);
}

/* The quote that ends the value, perhaps on a later line; or NULL. Only a comment may follow it, so the
 * quotes inside a JSON value need no escape. */
static const char *closing_quote(const char *open) {
    bool later_line = false;
    for (const char *p = open + 1; *p; p++) {
        later_line |= *p == '\n';
        if (*p == '\\' && *open == '"' && p[1] && p[1] != '\n')
            p++;
        else if (*p == *open && strchr("#\n", *skip_blanks(p + 1)))
            return p;
        else if (*p == *open && later_line)
            return NULL; /* it was never closed, and this one opens another value */
    }
    return NULL;
}

/* Any other backslash stays, as in a Windows path. */
static char *unescape(const char *from, const char *to) {
    GString *value = g_string_new(NULL);
    for (const char *p = from; p < to; p++) {
        bool escapes = *p == '\\' && p + 1 < to && strchr("nr\"", p[1]);
        p += escapes;
        g_string_append_c(value, escapes && *p == 'n' ? '\n' : escapes && *p == 'r' ? '\r' : *p);
    }
    return g_string_free(value, FALSE);
}

/* `*at` is just past the equals sign, and is left on the value's last line. */
static char *read_value(const char **at, bool tight_comments) {
    const char *start = skip_blanks(*at);
    bool quoted = *start && strchr("\"'`", *start);
    const char *close = quoted ? closing_quote(start) : NULL;
    const char *end = start + strcspn(start, "\n");
    if (quoted && !close && end - start >= 2 && end[-1] == *start)
        close = end - 1; /* as in "C:\folder\" */
    if (close) {
        *at = close;
        return *start == '"' ? unescape(start + 1, close) : g_strndup(start + 1, close - start - 1);
    }
    const char *p = start;
    while (p < end && !(*p == '#' && (tight_comments || strchr(BLANKS, p[-1]))))
        p++;
    return g_strchomp(g_strndup(start, p - start));
}

/* False if the line at `*at` is neither an assignment, a comment nor blank. */
static bool read_line(const char **at, bool tight_comments, GStrv *env) {
    const char *p = skip_blanks(*at);
    if (strchr("#\n", *p))
        return true;
    if (g_str_has_prefix(p, "export") && p[6] && strchr(BLANKS, p[6]) && *skip_blanks(p + 6) != '=')
        p = skip_blanks(p + 6);
    g_autofree char *name = g_strndup(p, strcspn(p, BLANKS "=:#\"'\n"));
    p = skip_blanks(p + strlen(name));
    if (!*name || !(*p == '=' || (*p == ':' && p[1] == ' ')))
        return false;
    *at = p + 1;
    g_autofree char *value = read_value(at, tight_comments);
    *env = g_environ_setenv(*env, name, value, TRUE);
    return true;
}

bool env_file_read(const char *path, bool tight_comments, GStrv *env, int *skipped, GError **error) {
    g_autofree char *raw = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &raw, &size, error))
        return false;
    if (size > MAX_FILE_BYTES)
        return fail(error, SB_ERROR_LIMIT, "%s: larger than the limit of %d MB", path, MAX_FILE_BYTES >> 20);
    if (strlen(raw) != size)
        return fail(error, SB_ERROR_INVALID, "%s: this is not UTF-8 text; save the file as UTF-8", path);
    g_auto(GStrv) lines = g_strsplit(raw + text_bom_size(raw), "\r\n", -1);
    g_autofree char *text = g_strdelimit(g_strjoinv("\n", lines), "\r", '\n');
    *skipped = 0;
    int number = 1;
    for (const char *p = text; *p;) {
        const char *at = p;
        if (!read_line(&at, tight_comments, env) && !*skipped)
            *skipped = number;
        for (at += strcspn(at, "\n"); p <= at && *p; p++)
            number += *p == '\n';
    }
    return true;
}
