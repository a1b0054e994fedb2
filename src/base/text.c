#include "base/text.h"

#include <stdlib.h>
#include <string.h>

char *text_cut(const char *text, size_t max_chars) {
    const char *end = text;
    for (size_t i = 0; *end && i < max_chars; i++)
        end = g_utf8_find_next_char(end, NULL);
    return g_strndup(text, end - text);
}

static bool is_space(gunichar c) {
    return g_unichar_isspace(c) || c == '\v' || c == 0x85;
}

char *text_flatten(const char *text, size_t max_chars) {
    GString *flat = g_string_new(NULL);
    size_t chars = 0;
    bool gap = false;
    for (const char *p = text; p && *p && chars < max_chars;) {
        const char *next = g_utf8_find_next_char(p, NULL);
        if (is_space(g_utf8_get_char(p))) {
            gap = chars > 0;
            p = next;
            continue;
        }
        if (gap) {
            g_string_append_c(flat, ' ');
            gap = false;
        } else {
            g_string_append_len(flat, p, next - p);
            p = next;
        }
        chars++;
    }
    return g_string_free(flat, FALSE);
}

char *text_abridge(const char *text, size_t max_chars) {
    g_autofree char *longer = text_flatten(text, max_chars + 2); /* one more might be a space, and trimmed */
    g_autofree char *kept = text_cut(longer, max_chars);
    return g_strconcat(kept, g_str_equal(kept, longer) ? "" : "…", NULL);
}

char *text_printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *line = g_string_new(NULL);
    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        bool reorders = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
        g_string_append_unichar(line, g_unichar_iscntrl(c) || is_space(c) || reorders ? ' ' : c);
    }
    return g_string_free(line, FALSE);
}

bool text_is_blank(const char *text) {
    for (const char *p = text; p && *p; p = g_utf8_find_next_char(p, NULL))
        if (!is_space(g_utf8_get_char(p)))
            return false;
    return true;
}

bool list_has(char *const *list, const char *item) {
    return list && g_strv_contains((const char *const *)list, item);
}

size_t text_bom_size(const char *text) {
    return g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0;
}

bool text_is_http_token(const char *text) {
    const char *p = text;
    while (*p && (g_ascii_isalnum(*p) || strchr("!#$%&'*+-.^_`|~", *p)))
        p++;
    return p > text && !*p;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void list_sort(GStrv list) {
    if (list)
        qsort(list, g_strv_length(list), sizeof *list, compare_texts);
}

GStrv list_finish(GPtrArray *items) {
    g_ptr_array_add(items, NULL);
    return (GStrv)g_ptr_array_free(items, FALSE);
}
