/* A table's headers and values may lie anywhere in the file, so these edits go by sets of lines. */
#include "config/formats/splice_format.h"

#include "config/formats/toml.h"

#include <string.h>

static char first_character(const char *text, const GArray *lines, size_t n) {
    const char *line = text + LINE_START(lines, n);
    return line[strspn(line, " \t\r")];
}

/* Which member each line belongs to, or 0. Comments and blank lines between two of its lines are its own. */
static guint *owners_of(const char *text, const GArray *lines, const char *const *parent, GHashTable *names) {
    guint *own = g_new0(guint, lines->len);
    toml_mark_lines(text, parent, names, own, lines->len - 1);
    for (size_t n = 0; n + 1 < lines->len; n++) {
        size_t next = n + 1;
        while (own[n] && next + 1 < lines->len && !own[next] &&
               strchr("#\n", first_character(text, lines, next)))
            next++;
        while (own[n] && own[next] == own[n] && n + 1 < next)
            own[++n] = own[next];
    }
    return own;
}

static guint *lines_of(const char *text, const GArray *lines, const char *const *keys) {
    g_auto(GStrv) parent = splice_parent(keys);
    g_autoptr(GHashTable) names = splice_only(splice_last(keys));
    return owners_of(text, lines, (const char *const *)parent, names);
}

static void remove_members(GString *text, const char *const *parent, GHashTable *names) {
    g_autoptr(GArray) lines = splice_lines(text->str);
    g_autofree guint *own = owners_of(text->str, lines, parent, names);
    /* A table also takes the blank line that set it off from the next. */
    for (size_t n = 0, first = 0; n + 2 < lines->len; n++) {
        first = own[n] && (!n || own[n - 1] != own[n]) ? n : first;
        if (own[n] && first_character(text->str, lines, first) == '[' &&
            first_character(text->str, lines, n + 1) == '\n' && !own[n + 1])
            own[++n] = own[first];
    }
    for (size_t n = lines->len - 1; n-- > 0;)
        if (own[n])
            g_string_erase(text, (gssize)LINE_START(lines, n),
                           (gssize)(LINE_START(lines, n + 1) - LINE_START(lines, n)));
}

/* Without a header of its own, a member's lines mean something else in another place. */
static char *written_member(const char *text, const char *const *keys) {
    g_autoptr(GArray) lines = splice_lines(text);
    g_autofree guint *own = lines_of(text, lines, keys);
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t n = 0; n + 1 < lines->len; n++)
        if (own[n])
            g_string_append_len(out, text + LINE_START(lines, n),
                                (gssize)(LINE_START(lines, n + 1) - LINE_START(lines, n)));
    if (!g_str_has_suffix(out->str, "\n"))
        g_string_append_c(out, '\n');
    return out->str[strspn(out->str, " \t")] == '[' ? g_strdup(out->str) : NULL;
}

static void render_value(GString *out, Span value);

static void render_pair(GString *out, const SpanIter *it) {
    g_autofree char *key = span_string(it->key);
    splice_append_key(out, key, true);
    render_value(g_string_append(out, " = "), it->value);
}

static void render_value(GString *out, Span value) {
    if (span_type(value) < SPAN_ARRAY) {
        span_append(out, value);
        return;
    }
    SpanIter it = span_iter(value);
    g_string_append(out, it.in_object ? "{ " : "[");
    for (const char *gap = ""; span_next(&it); gap = ", ") {
        g_string_append(out, gap);
        if (it.in_object)
            render_pair(out, &it);
        else
            render_value(out, it.value);
    }
    g_string_append(out, it.in_object ? " }" : "]");
}

static void render_table(GString *out, const char *const *keys, Span table) {
    for (const char *const *key = keys; *key; key++)
        splice_append_key(g_string_append_c(out, key == keys ? '[' : '.'), *key, true);
    g_string_append(out, "]\n");
    for (SpanIter it = span_iter(table); it.in_object && span_next(&it);) {
        render_pair(out, &it);
        g_string_append_c(out, '\n');
    }
}

/* A header may go only before another header, or at the end: it would take the lines after it. */
static size_t place_before(const char *text, const char *const *keys, const char *before) {
    g_autoptr(GArray) lines = splice_lines(text);
    g_auto(GStrv) sibling = before ? splice_sibling(keys, before) : NULL;
    g_autofree guint *own = sibling ? lines_of(text, lines, (const char *const *)sibling) : NULL;
    for (size_t n = 0; own && n + 1 < lines->len; n++)
        if (own[n])
            return first_character(text, lines, n) == '[' ? LINE_START(lines, n) : strlen(text);
    return strlen(text);
}

static void insert_member(GString *text, const char *const *keys, const NewMember *member) {
    size_t at = place_before(text->str, keys, member->before);
    bool at_end = at == text->len;
    g_autoptr(GString) table = g_string_new(!at_end || !at ? "" : text->str[at - 1] == '\n' ? "\n" : "\n\n");
    if (member->written)
        g_string_append(table, member->written);
    else
        render_table(table, keys, member->value);
    splice_text(text, at, g_string_append(table, at_end ? "" : "\n")->str);
}

const SpliceFormat splice_toml = {remove_members, insert_member, written_member};
