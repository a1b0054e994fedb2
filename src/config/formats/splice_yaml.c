/* Only members of block mappings are edited, and those are whole lines. */
#include "config/formats/splice_format.h"

#include "config/formats/yaml.h"

#include <string.h>

static void remove_members(GString *text, const char *const *parent, GHashTable *names) {
    g_autoptr(GArray) places = yaml_members(text->str, parent);
    g_autoptr(GArray) lines = splice_lines(text->str);
    for (guint i = places->len; i-- > 0;) {
        const YamlPlace *place = &g_array_index(places, YamlPlace, i);
        size_t start = LINE_START(lines, place->first_line);
        if (g_hash_table_contains(names, place->key))
            g_string_erase(text, (gssize)start, (gssize)(LINE_START(lines, place->last_line + 1) - start));
    }
}

static GArray *siblings_of(const char *text, const char *const *keys) {
    g_auto(GStrv) parent = splice_parent(keys);
    return yaml_members(text, (const char *const *)parent);
}

static const YamlPlace *find(const GArray *places, const char *key) {
    for (guint i = 0; i < places->len; i++)
        if (!key || g_str_equal(g_array_index(places, YamlPlace, i).key, key))
            return &g_array_index(places, YamlPlace, i);
    return NULL;
}

static char *written_member(const char *text, const char *const *keys) {
    g_autoptr(GArray) places = siblings_of(text, keys);
    const YamlPlace *place = find(places, splice_last(keys));
    if (!place)
        return NULL;
    g_autoptr(GArray) lines = splice_lines(text);
    size_t start = LINE_START(lines, place->first_line);
    g_autofree char *own = g_strndup(text + start, LINE_START(lines, place->last_line + 1) - start);
    return g_strconcat(own, g_str_has_suffix(own, "\n") ? "" : "\n", NULL);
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

static void insert_member(GString *text, const char *const *keys, const NewMember *member) {
    g_autoptr(GArray) places = siblings_of(text->str, keys);
    const YamlPlace *next = find(places, member->before);
    next = next ? next : find(places, NULL);
    if (!next)
        return;
    g_autoptr(GString) own = g_string_new(member->written);
    if (!member->written)
        render(own, splice_last(keys), member->value, (int)next->column);
    g_autoptr(GArray) lines = splice_lines(text->str);
    splice_text(text, LINE_START(lines, next->first_line), own->str);
}

const SpliceFormat splice_yaml = {remove_members, insert_member, written_member};
