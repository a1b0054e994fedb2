#include "router/answer/signature.h"

#include "base/text.h"
#include "router/answer/schema_minify.h"

#include <string.h>

enum {
    OPTIONAL_BYTES = 110, /* no optional argument of the tool's own is begun past this length of the line */
    NESTED_BYTES = 60,    /* the same within an object */
    CHOICES_BYTES = 400,  /* of one enum or union: a tool's operations are often named nowhere else */
    BRIEF_CHOICES_BYTES = 50,
    MAX_BYTES = 1200, /* even of required ones; a call that lacks one gets the whole schema */
    MAX_DEPTH = 3,
    MAX_HOPS = 4,
    MAX_WORD_CHARS = 80,
};

typedef struct {
    Span root;
    GString *out;
    Span sibling_properties;
} Signature;

/* Follows references to the root's own definitions. The count of hops ends a cycle. */
static Span resolve(const Signature *self, Span schema) {
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        Span target = schema_target(self->root, schema);
        SpanIter parts = span_iter(span_get(schema, "allOf"));
        if (target.data)
            schema = target;
        else if (!span_get(schema, "properties").data && span_next(&parts))
            schema = parts.value;
        else
            break;
    }
    return schema;
}

static void append_word(GString *out, Span value) {
    g_autofree char *text = span_type(value) == SPAN_STRING ? span_string(value) : span_dup(value);
    g_autofree char *word = text_flatten(text, MAX_WORD_CHARS);
    g_string_append(out, word);
}

static void append_type(const Signature *self, Span schema, int depth, bool required);

/* `items` are the schemas of a union, or else plain values: those of an enum, or the names of types. */
static void append_choices(const Signature *self, Span items, bool schemas, int depth, bool required) {
    GString *out = self->out;
    size_t start = out->len;
    for (SpanIter it = span_iter(items); span_next(&it);) {
        /* Generators spell "optional" as a union with null. */
        if (span_type(it.value) == SPAN_NULL ||
            span_is_string(schemas ? span_get(it.value, "type") : it.value, "null"))
            continue;
        g_string_append(out, out->len > start ? "|" : "");
        if (out->len - start > (required ? CHOICES_BYTES : BRIEF_CHOICES_BYTES) || out->len > MAX_BYTES) {
            g_string_append(out, "…");
            return;
        }
        if (schemas)
            append_type(self, it.value, depth + 1, required);
        else
            append_word(out, it.value);
    }
}

static bool is_required(Span schema, Span key) {
    for (SpanIter it = span_iter(span_get(schema, "required")); span_next(&it);)
        if (it.value.size == key.size && memcmp(it.value.data, key.data, key.size) == 0)
            return true;
    return false;
}

static bool sibling_has(const Signature *self, Span key) {
    g_autofree char *name = span_string(key);
    return name && span_get(self->sibling_properties, name).data;
}

/* In the order shown. A shared option is one that a sibling has too, such as a tenant or a number of retries.
 */
typedef enum { MEMBER_REQUIRED, MEMBER_OWN_OPTION, MEMBER_SHARED_OPTION, MEMBER_KINDS } MemberKind;

static bool is_of_kind(const Signature *self, Span schema, Span name, int depth, MemberKind kind) {
    bool required = is_required(schema, name);
    if (required || kind == MEMBER_REQUIRED)
        return required && kind == MEMBER_REQUIRED;
    return kind == (!depth && sibling_has(self, name) ? MEMBER_SHARED_OPTION : MEMBER_OWN_OPTION);
}

/* False if there was no room for all. */
static bool append_members(const Signature *self, Span schema, int depth) {
    GString *out = self->out;
    size_t start = out->len;
    for (MemberKind kind = 0; kind < MEMBER_KINDS; kind++)
        for (SpanIter it = span_iter(span_get(schema, "properties")); span_next(&it) && it.in_object;) {
            if (!is_of_kind(self, schema, it.key, depth, kind))
                continue;
            bool required = kind == MEMBER_REQUIRED;
            g_string_append(out, out->len > start ? ", " : "");
            if (out->len > MAX_BYTES ||
                (!required && out->len - start > (depth ? NESTED_BYTES : OPTIONAL_BYTES)))
                return false;
            append_word(out, it.key);
            g_string_append(out, required ? ": " : "?: ");
            append_type(self, it.value, depth + 1, required);
        }
    return true;
}

static Span branches_of(Span schema) {
    Span any = span_get(schema, "anyOf");
    return any.data ? any : span_get(schema, "oneOf");
}

static bool is_union(const char *type) {
    for (int depth = 0; *type; type++) {
        depth += (*type == '{') - (*type == '}');
        if (*type == '|' && depth <= 0)
            return true;
    }
    return false;
}

static void append_type(const Signature *self, Span schema, int depth, bool required) {
    GString *out = self->out;
    schema = resolve(self, schema);
    Span type = span_get(schema, "type");
    bool deep = depth > MAX_DEPTH;
    if (span_get(schema, "const").data) {
        span_append(out, span_get(schema, "const").size <= MAX_WORD_CHARS ? span_get(schema, "const")
                                                                          : span_of("\"…\""));
    } else if (span_type(span_get(schema, "enum")) == SPAN_ARRAY) {
        append_choices(self, span_get(schema, "enum"), false, depth, required);
    } else if (!deep && required && span_get(schema, "properties").size > 2) {
        g_string_append_c(out, '{');
        g_string_append(out, append_members(self, schema, depth) ? "}" : "…}");
    } else if (!deep && branches_of(schema).data) {
        append_choices(self, branches_of(schema), true, depth, required);
    } else if (!deep && span_is_string(type, "array")) {
        size_t start = out->len;
        append_type(self, span_get(schema, "items"), depth + 1, required);
        if (is_union(out->str + start))
            g_string_append_c(g_string_insert_c(out, (gssize)start, '('), ')');
        g_string_append(out, "[]");
    } else if (span_type(type) == SPAN_ARRAY) {
        append_choices(self, type, false, depth, required);
    } else {
        append_word(out, type.data ? type : span_of("\"any\""));
    }
}

char *signature_of(Span schema, Span sibling) {
    Signature self = {schema, g_string_new(NULL), span_get(sibling, "properties")};
    schema = resolve(&self, schema);
    if (!span_get(schema, "properties").data && branches_of(schema).data)
        append_choices(&self, branches_of(schema), true, 0, true);
    else if (!append_members(&self, schema, 0))
        g_string_append(self.out, "…");
    return g_string_free(self.out, FALSE);
}
