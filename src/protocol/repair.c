#include "protocol/repair.h"

#include "base/text.h"

#include <string.h>

static bool is_escape(const char *p, const char *end) {
    if (end - p >= 6 && p[1] == 'u')
        return g_ascii_isxdigit(p[2]) && g_ascii_isxdigit(p[3]) && g_ascii_isxdigit(p[4]) &&
               g_ascii_isxdigit(p[5]);
    return end - p >= 2 && p[1] && strchr("\"\\/bfnrt", p[1]);
}

/* Each of these copies one token from `p`, and returns what follows it. */

static const char *copy_character(GString *out, const char *p, const char *end) {
    if ((unsigned char)*p < 0x20) {
        g_string_append_printf(out, "\\u%04x", *p);
        return p + 1;
    }
    bool valid = g_unichar_validate(g_utf8_get_char_validated(p, end - p));
    const char *next = valid ? g_utf8_next_char(p) : p + 1;
    g_string_append_len(out, valid ? p : "\xEF\xBF\xBD", valid ? next - p : 3);
    return next;
}

static const char *copy_string(GString *out, const char *p, const char *end) {
    g_string_append_c(out, *p++);
    while (p < end && *p != '"') {
        if (*p != '\\') {
            p = copy_character(out, p, end);
            continue;
        }
        bool escapes = is_escape(p, end);
        g_string_append_len(out, escapes ? p : "\\\\", 2);
        p += 1 + escapes;
    }
    if (p < end)
        g_string_append_c(out, *p++);
    return p;
}

/* C's printf spells them in lower case, and Go's with a sign. */
static const char *copy_word(GString *out, const char *p, const char *end) {
    const char *letters = p + (*p == '-' || *p == '+');
    const char *stop = letters;
    while (stop < end && g_ascii_isalpha(*stop))
        stop++;
    for (const char *const *word = NAMES("nan", "inf", "infinity"); *word; word++) {
        if ((size_t)(stop - letters) == strlen(*word) &&
            g_ascii_strncasecmp(letters, *word, stop - letters) == 0) {
            g_string_append(out, "null");
            return stop;
        }
    }
    g_string_append_len(out, p, stop - p);
    return stop;
}

static bool is_trailing_comma(const char *p, const char *end) {
    if (*p++ != ',')
        return false;
    while (p < end && g_ascii_isspace(*p))
        p++;
    return p < end && (*p == '}' || *p == ']');
}

GString *json_repair(const char *text, size_t size) {
    GString *out = g_string_sized_new(size);
    for (const char *p = text, *end = text + size; p < end;) {
        if (*p == '"')
            p = copy_string(out, p, end);
        else if (g_ascii_isalpha(*p) || *p == '-' || *p == '+')
            p = copy_word(out, p, end);
        else if (is_trailing_comma(p, end))
            p++;
        else
            g_string_append_c(out, *p++);
    }
    return out;
}
