/* Only members of block mappings are edited, and those are whole lines. */
#include "config/formats/splice_format.h"

#include "config/formats/yaml.h"

#include <string.h>

static void remove_member(GString *text, const char *const *keys) {
    YamlPlace place = yaml_find(text->str, keys);
    g_autoptr(GArray) lines = splice_lines(text->str);
    size_t start = LINE_START(lines, place.first_line);
    if (place.found)
        g_string_erase(text, (gssize)start, (gssize)(LINE_START(lines, place.last_line + 1) - start));
}

static char *written_member(const char *text, const char *const *keys) {
    YamlPlace place = yaml_find(text, keys);
    g_autoptr(GArray) lines = splice_lines(text);
    size_t start = LINE_START(lines, place.first_line);
    g_autofree char *own = g_strndup(text + start, LINE_START(lines, place.last_line + 1) - start);
    return place.found ? g_strconcat(own, g_str_has_suffix(own, "\n") ? "" : "\n", NULL) : NULL;
}

/* JSON is YAML too, which serves for all but the objects. */
static void render(GString *out, const char *key, Span value, int column) {
    g_string_append_printf(out, "%*s", column, "");
    splice_append_key(out, key, true);
    SpanIter it = span_iter(value);
    if (!it.in_object || !span_next(&it)) {
        span_append(g_string_append(out, ": "), value);
        g_string_append_c(out, '\n');
        return;
    }
    g_string_append(out, ":\n");
    do {
        g_autofree char *inner = span_string(it.key);
        render(out, inner, it.value, column + 2);
    } while (span_next(&it));
}

static YamlPlace find_sibling(const char *text, const char *const *keys, const char *key) {
    g_auto(GStrv) sibling = splice_sibling(keys, key);
    return yaml_find(text, (const char *const *)sibling);
}

static void insert_member(GString *text, const char *const *keys, const NewMember *member) {
    YamlPlace next = member->before ? find_sibling(text->str, keys, member->before) : (YamlPlace){0};
    next = next.found ? next : find_sibling(text->str, keys, YAML_ANY_KEY);
    if (!next.found)
        return;
    g_autoptr(GString) own = g_string_new(member->written);
    if (!member->written)
        render(own, keys[g_strv_length((char **)keys) - 1], member->value, (int)next.column);
    g_autoptr(GArray) lines = splice_lines(text->str);
    splice_text(text, LINE_START(lines, next.first_line), own->str);
}

const SpliceFormat splice_yaml = {remove_member, insert_member, written_member};
