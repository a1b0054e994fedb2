#include "router/answer/schema_minify.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

static bool key_is_one_of(Span key, const char *const *names) {
    for (; *names; names++)
        if (span_is_string(key, *names))
            return true;
    return false;
}

static bool holds_definitions(Span key) {
    return key_is_one_of(key, NAMES("$defs", "definitions"));
}

/* What a walk from the root, and through the definitions that it reaches, has shown. The walk does not tell
 * keywords from data that looks like them, which can only keep too much. */
typedef struct {
    GHashTable *unreached; /* "#/$defs/name" to a Span */
    GArray *pending;       /* of Span: reached, and not yet walked */
    bool opaque;           /* it has references that only a full resolver could follow */
    bool dialectal;        /* it has keywords whose meaning differs between drafts */
    bool bare;             /* prose is to be left out too */
} Analysis;

static void follow(Analysis *self, Span reference) {
    g_autofree char *target = span_string(reference);
    if (!target)
        return;
    self->opaque |= (!g_str_equal(target, "#") && !g_str_has_prefix(target, "#/")) || strpbrk(target, "%~");
    char *name = self->opaque || !target[1] ? NULL : strchr(target + 2, '/');
    char *rest = name ? strchr(name + 1, '/') : NULL;
    self->opaque |= g_strv_contains(NAMES("#/$defs", "#/definitions"), target);
    if (rest)
        *rest = '\0';
    const Span *definition = g_hash_table_lookup(self->unreached, target);
    if (definition) {
        g_array_append_vals(self->pending, definition, 1);
        g_hash_table_remove(self->unreached, target);
    }
}

static bool is_dialectal(Span key, Span value) {
    return key_is_one_of(key, NAMES("$ref", "dependencies", "dependentRequired", "dependentSchemas",
                                    "additionalItems", "prefixItems", "unevaluatedItems",
                                    "unevaluatedProperties", "minContains", "maxContains")) ||
           (span_is_string(key, "items") && span_type(value) == SPAN_ARRAY);
}

static void walk(Analysis *self, Span value, bool is_root) {
    for (SpanIter it = span_iter(value); span_next(&it);) {
        if (is_root && holds_definitions(it.key))
            continue;
        if (span_is_string(it.key, "$ref"))
            follow(self, it.value);
        self->opaque |= key_is_one_of(it.key, NAMES("$id", "$dynamicRef", "$recursiveRef"));
        self->dialectal |= is_dialectal(it.key, it.value);
        walk(self, it.value, false);
    }
}

static char *definition_path(Span container_key, Span key) {
    g_autofree char *container = span_string(container_key);
    g_autofree char *name = span_string(key);
    return g_strdup_printf("#/%s/%s", container, name);
}

static void analysis(Analysis *self, Span root) {
    for (SpanIter it = span_iter(root); span_next(&it);) {
        if (!holds_definitions(it.key))
            continue;
        self->opaque |= span_type(it.value) != SPAN_OBJECT;
        for (SpanIter entry = span_iter(it.value); !self->opaque && span_next(&entry);)
            g_hash_table_insert(self->unreached, definition_path(it.key, entry.key),
                                g_memdup2(&entry.value, sizeof entry.value));
    }
    walk(self, root, true);
    for (guint i = 0; i < self->pending->len; i++)
        walk(self, g_array_index(self->pending, Span, i), false);
}

/* "User Id" for `user_id`, as schema generators write it. */
static bool repeats_name(Span title, Span name) {
    if (span_type(title) != SPAN_STRING || !name.data)
        return false;
    for (size_t t = 0, n = 0;; t++, n++) {
        while (t < title.size && strchr(" _-", title.data[t]))
            t++;
        while (n < name.size && strchr(" _-", name.data[n]))
            n++;
        if (t == title.size || n == name.size)
            return t == title.size && n == name.size;
        if (g_ascii_tolower(title.data[t]) != g_ascii_tolower(name.data[n]))
            return false;
    }
}

static bool is_needless(const Analysis *self, const SpanIter *member, Span name) {
    if (span_is_string(member->key, "$schema"))
        return !self->dialectal &&
               (span_is_string(member->value, "http://json-schema.org/draft-07/schema#") ||
                span_is_string(member->value, "https://json-schema.org/draft/2020-12/schema"));
    if (self->bare && key_is_one_of(member->key, NAMES("description", "title", "examples")))
        return true;
    return (span_is_string(member->key, "$comment") && span_type(member->value) == SPAN_STRING) ||
           (span_is_string(member->key, "title") && repeats_name(member->value, name));
}

static void append_key(GString *out, Span key) {
    if (!strchr("{[", out->str[out->len - 1]))
        g_string_append_c(out, ',');
    if (key.data)
        g_string_append_c(g_string_append_len(out, key.data, (gssize)key.size), ':');
}

static void append_schema(const Analysis *self, GString *out, Span schema, Span name, bool is_root);

/* An object or array of schemas. With a `container_key` they are the root's definitions. */
static void append_schemas(const Analysis *self, GString *out, Span schemas, Span container_key) {
    bool is_object = span_type(schemas) == SPAN_OBJECT;
    g_string_append_c(out, is_object ? '{' : '[');
    for (SpanIter it = span_iter(schemas); span_next(&it);) {
        g_autofree char *path = container_key.data ? definition_path(container_key, it.key) : NULL;
        if (path && g_hash_table_contains(self->unreached, path))
            continue;
        append_key(out, it.key);
        append_schema(self, out, it.value, it.key, false);
    }
    g_string_append_c(out, is_object ? '}' : ']');
}

static void append_schema(const Analysis *self, GString *out, Span schema, Span name, bool is_root) {
    if (span_type(schema) != SPAN_OBJECT) {
        span_append(out, schema);
        return;
    }
    g_string_append_c(out, '{');
    for (SpanIter it = span_iter(schema); span_next(&it);) {
        SpanType type = span_type(it.value);
        if (is_needless(self, &it, name))
            continue;
        size_t before = out->len;
        append_key(out, it.key);
        if (type == SPAN_OBJECT && is_root && holds_definitions(it.key)) {
            append_schemas(self, out, it.value, it.key);
            if (!self->pending->len)
                g_string_truncate(out, before);
        } else if ((type == SPAN_OBJECT && span_is_string(it.key, "properties")) ||
                   (type == SPAN_ARRAY && key_is_one_of(it.key, NAMES("allOf", "anyOf", "oneOf")))) {
            append_schemas(self, out, it.value, (Span){0});
        } else if (key_is_one_of(it.key, NAMES("items", "additionalProperties"))) {
            append_schema(self, out, it.value, (Span){0}, false);
        } else {
            span_append(out, it.value);
        }
    }
    g_string_append_c(out, '}');
}

static void minify(GString *out, Span schema, bool bare) {
    g_autoptr(GHashTable) unreached = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Span));
    Analysis found = {.unreached = unreached, .pending = pending, .bare = bare};
    analysis(&found, schema);
    if (found.opaque)
        span_append(out, schema);
    else
        append_schema(&found, out, schema, (Span){0}, true);
}

void schema_minify(GString *out, Span schema) {
    minify(out, schema, false);
}

void schema_minify_bare(GString *out, Span schema) {
    minify(out, schema, true);
}

Span schema_target(Span root, Span schema) {
    g_autofree char *target = span_string(span_get(schema, "$ref"));
    if (g_strcmp0(target, "#") == 0)
        return root;
    if (!target || !g_str_has_prefix(target, "#/"))
        return (Span){0};
    g_auto(GStrv) path = g_strsplit(target + 2, "/", -1);
    for (char **key = path; *key; key++)
        root = span_get(root, *key);
    return root;
}
