#include "config/formats/splice_format.h"

#include "base/json/writer.h"
#include "config/jsonc.h"

#include <string.h>

void splice_text(GString *text, size_t at, const char *addition) {
    g_autoptr(GString) lines = g_string_new(addition);
    if (strstr(text->str, "\r\n")) {
        g_string_replace(lines, "\r\n", "\n", 0);
        g_string_replace(lines, "\n", "\r\n", 0);
    }
    g_string_insert(text, (gssize)at, lines->str);
}

GArray *splice_lines(const char *text) {
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t at = text_bom_size(text);; at += text[at] == '\n') {
        g_array_append_val(starts, at);
        if (!text[at])
            return starts;
        at += strcspn(text + at, "\n");
    }
}

void splice_append_key(GString *out, const char *key, bool bare) {
    g_autoptr(GString) quoted = g_string_new(NULL);
    write_string(quoted, NULL, key);
    g_string_append(
        out, bare && g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_-]*\\z", key, 0, 0) ? key : quoted->str);
}

const char *splice_last(const char *const *keys) {
    return keys[g_strv_length((char **)keys) - 1];
}

GStrv splice_parent(const char *const *keys) {
    return splice_sibling(keys, NULL);
}

GHashTable *splice_only(const char *name) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_add(names, (char *)name);
    return names;
}

GStrv splice_sibling(const char *const *keys, const char *last) {
    GStrv sibling = g_strdupv((char **)keys);
    char **place = &sibling[g_strv_length(sibling) - 1];
    g_free(*place);
    *place = g_strdup(last);
    return sibling;
}

Span span_at(Span root, const char *const *keys) {
    for (; *keys; keys++)
        root = span_get(root, *keys);
    return root;
}

static GHashTable *members_of(Span object, GHashTable *except) {
    GHashTable *members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (SpanIter it = span_iter(object); it.in_object && span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        if (!except || !g_hash_table_contains(except, key))
            g_hash_table_insert(members, g_steal_pointer(&key), g_memdup2(&it.value, sizeof it.value));
    }
    return members;
}

static bool same_members(Span a, Span b, GHashTable *except) {
    g_autoptr(GHashTable) first = members_of(a, except);
    g_autoptr(GHashTable) second = members_of(b, except);
    GHashTableIter it;
    g_hash_table_iter_init(&it, first);
    for (void *key, *value; g_hash_table_iter_next(&it, &key, &value);) {
        const Span *other = g_hash_table_lookup(second, key);
        if (!other || !span_means_same(*(Span *)value, *other))
            return false;
    }
    return g_hash_table_size(first) == g_hash_table_size(second);
}

bool span_means_same(Span a, Span b) {
    if (a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0))
        return true;
    SpanType type = span_type(a);
    if (type != span_type(b) || type == SPAN_BOOL)
        return false;
    if (type == SPAN_OBJECT)
        return same_members(a, b, NULL);
    if (type == SPAN_NUMBER)
        return span_number(a, 0) == span_number(b, 0);
    g_autofree char *text = span_string(a);
    if (text)
        return span_is_string(b, text);
    SpanIter first = span_iter(a), second = span_iter(b);
    while (span_next(&first))
        if (!span_next(&second) || !span_means_same(first.value, second.value))
            return false;
    return !span_next(&second);
}

static bool same_besides(Span a, Span b, const char *const *parent, GHashTable *names) {
    for (; *parent; a = span_get(a, *parent), b = span_get(b, *parent), parent++) {
        g_autoptr(GHashTable) next = splice_only(*parent);
        if (!same_members(a, b, next))
            return false;
    }
    return same_members(a, b, names);
}

static bool each_is(Span object, GHashTable *names, Span wanted) {
    guint found = 0;
    for (SpanIter it = span_iter(object); it.in_object && span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        found += g_hash_table_contains(names, key);
        if (g_hash_table_contains(names, key) && !span_means_same(it.value, wanted))
            return false;
    }
    return found || !wanted.data;
}

static const SpliceFormat *format_of(const char *name) {
    const SpliceFormat *formats[] = {
        [FORMAT_JSON] = &splice_json, [FORMAT_TOML] = &splice_toml, [FORMAT_YAML] = &splice_yaml};
    return formats[document_format(name)];
}

/* Makes `draft` the text, if it differs only in those members and has `wanted` there, which may be nothing.
 */
static bool adopt_members(GString *text, const GString *draft, const char *name, const char *const *parent,
                          GHashTable *names, Span wanted, GError **error) {
    g_autoptr(Document) before = document_parse(name, text->str, text->len, error);
    if (!before)
        return false;
    g_autoptr(Document) after = document_parse(name, draft->str, draft->len, NULL);
    if (after && same_besides(document_root(before), document_root(after), parent, names) &&
        each_is(span_at(document_root(after), parent), names, wanted)) {
        g_string_assign(text, draft->str);
        return true;
    }
    g_autofree char *path = g_strjoinv(".", (char **)parent);
    g_autofree char **all = (char **)g_hash_table_get_keys_as_array(names, NULL);
    return fail(error, SB_ERROR_INVALID,
                "%s: \"%s%s%s\" cannot be edited alone, the way this file is laid out", name, path,
                *path ? "." : "", g_hash_table_size(names) == 1 ? *all : "*");
}

static bool adopt(GString *text, const GString *draft, const char *name, const char *const *keys, Span wanted,
                  GError **error) {
    g_auto(GStrv) parent = splice_parent(keys);
    g_autoptr(GHashTable) names = splice_only(splice_last(keys));
    return adopt_members(text, draft, name, (const char *const *)parent, names, wanted, error);
}

bool splice_remove_all(GString *text, const char *name, const char *const *parent, GHashTable *names,
                       GError **error) {
    g_autoptr(GString) draft = g_string_new(text->str);
    format_of(name)->remove(draft, parent, names);
    return adopt_members(text, draft, name, parent, names, (Span){0}, error);
}

bool splice_remove(GString *text, const char *name, const char *const *keys, GError **error) {
    g_auto(GStrv) parent = splice_parent(keys);
    g_autoptr(GHashTable) names = splice_only(splice_last(keys));
    return splice_remove_all(text, name, (const char *const *)parent, names, error);
}

bool splice_insert(GString *text, const char *name, const char *const *keys, const NewMember *member,
                   GError **error) {
    g_autoptr(GString) draft = g_string_new(text->str);
    format_of(name)->insert(draft, keys, member);
    if (adopt(text, draft, name, keys, member->value, member->written ? NULL : error))
        return true;
    return member->written &&
           splice_insert(text, name, keys, &(NewMember){member->value, .before = member->before}, error);
}

bool splice_set(GString *text, const char *name, const char *const *keys, Span value, GError **error) {
    /* A stand-in keeps the place, and keeps the parent from being empty meanwhile. */
    const char *stand_in = "switchboard-stand-in";
    g_auto(GStrv) beside = splice_sibling(keys, stand_in);
    const char *own = splice_last(keys);
    g_autoptr(GString) draft = g_string_new(text->str);
    return splice_insert(draft, name, (const char *const *)beside, &(NewMember){value, .before = own},
                         error) &&
           splice_remove(draft, name, keys, error) &&
           splice_insert(draft, name, keys, &(NewMember){value, .before = stand_in}, error) &&
           splice_remove(draft, name, (const char *const *)beside, error) &&
           adopt(text, draft, name, keys, value, error);
}

char *splice_written(const char *text, const char *name, const char *const *keys) {
    return format_of(name)->written(text, keys);
}

bool splice_item(GString *text, const char *name, const char *const *keys, const char *item, bool present,
                 GError **error) {
    g_autoptr(Document) document = document_parse(name, text->str, text->len, error);
    if (!document)
        return false;
    Span list = span_at(document_root(document), keys);
    g_autoptr(GString) wanted = g_string_new("[");
    write_string(wanted, NULL, present ? item : NULL);
    bool found = false;
    for (SpanIter it = span_iter(list); span_next(&it);)
        if (span_is_string(it.value, item))
            found = true;
        else
            write_span(wanted, NULL, it.value);
    write_array_end(wanted);
    Span value = span_of(wanted->str);
    if (found == present)
        return true;
    if (!list.data)
        return splice_insert(text, name, keys, &(NewMember){.value = value}, error);
    if (document_format(name) != FORMAT_JSON)
        return splice_set(text, name, keys, value, error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)keys);
    g_strv_builder_add(builder, item);
    g_auto(GStrv) path = g_strv_builder_end(builder);
    g_autoptr(GString) draft = g_string_new(text->str);
    g_autoptr(GHashTable) names = splice_only(item);
    if (present)
        splice_json.insert(draft, (const char *const *)path, &(NewMember){0});
    else
        splice_json.remove(draft, keys, names);
    return adopt(text, draft, name, keys, value, error);
}
