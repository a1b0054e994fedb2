#include "review/diff.h"

#include "base/text.h"
#include "review/hidden_text.h"

#include <string.h>

enum { MAX_PATH_CHARS = 120, MAX_BLANKS = 16 };

static void append_visible(GString *out, const char *text) {
    for (const char *at = text; *at;) {
        size_t blanks = strspn(at, " \t");
        gunichar c = g_utf8_get_char(at);
        if (blanks > MAX_BLANKS)
            g_string_append_printf(out, "<%zu blanks>", blanks);
        else if (hidden_text_is_invisible(c) || (c != ' ' && c != '\t' && g_unichar_isspace(c)))
            g_string_append_printf(out, "<U+%04X>", c);
        else
            g_string_append_unichar(out, c);
        at = blanks > MAX_BLANKS ? at + blanks : g_utf8_next_char(at);
    }
}

/* Blank lines are left out, so that they cannot push the rest off the screen. */
static void add_lines(GPtrArray *lines, const char *path, char *text) {
    char *rest = NULL;
    for (char *part = strtok_r(text, "\n", &rest); part; part = strtok_r(NULL, "\n", &rest)) {
        if (text_is_blank(part))
            continue;
        GString *line = g_string_new(NULL);
        append_visible(line, path);
        g_string_append(line, ": ");
        append_visible(line, part);
        g_ptr_array_add(lines, g_string_free(line, FALSE));
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_JSON_DEPTH bounds it */
static void flatten(GPtrArray *lines, const char *path, Span value) {
    bool leaf = true;
    for (SpanIter it = span_iter(value); span_next(&it); leaf = false) {
        g_autofree char *key = span_string(it.key);
        g_autofree char *whole =
            key ? g_strconcat(path, *path ? "." : "", key, NULL) : g_strconcat(path, "[]", NULL);
        g_autofree char *inner = text_cut(whole, MAX_PATH_CHARS);
        if (key && !g_str_equal(inner, whole))
            add_lines(lines, "(key)", key);
        flatten(lines, inner, it.value);
    }
    if (leaf && value.data) {
        g_autofree char *text = span_type(value) == SPAN_STRING ? span_string(value) : span_dup(value);
        add_lines(lines, path, text);
    }
}

static void append_missing(GString *out, char sign, const GPtrArray *lines, const GPtrArray *others) {
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < others->len; i++)
        g_hash_table_add(known, others->pdata[i]);
    for (guint i = 0; i < lines->len; i++)
        if (!g_hash_table_contains(known, lines->pdata[i]))
            g_string_append_printf(out, "%c %s\n", sign, (const char *)lines->pdata[i]);
}

char *diff_definitions(Span before, Span after) {
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) new = g_ptr_array_new_with_free_func(g_free);
    flatten(old, "", before);
    flatten(new, "", after);
    GString *out = g_string_new(NULL);
    append_missing(out, '-', old, new);
    append_missing(out, '+', new, old);
    if (!out->len)
        g_string_append(out, "  (only order or spacing differs)\n");
    return g_string_free(out, FALSE);
}
