#include "mcp/tools/wrong_call.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "router/answer/schema_minify.h"

#include <math.h>

enum { MAX_SHOWN_SCHEMA_BYTES = 16000, MAX_VALUES_CHECKED = 500, MAX_DEPTH = 16 };

char *wrong_call_schema(const Tool *tool) {
    g_autoptr(GString) schema = g_string_new(NULL);
    schema_minify(schema, tool->input_schema);
    if (schema->len > MAX_SHOWN_SCHEMA_BYTES)
        g_string_assign(schema, "too long to show here; call find_tools with the tool's id as `request`.");
    return g_strconcat("Its inputSchema is ", schema->str, NULL);
}

static bool has_type(Span value, Span name) {
    static const char *const names[] = {
        [SPAN_NULL] = "null",     [SPAN_BOOL] = "boolean", [SPAN_NUMBER] = "number",
        [SPAN_STRING] = "string", [SPAN_ARRAY] = "array",  [SPAN_OBJECT] = "object"};
    if (span_is_string(name, "integer"))
        return span_type(value) == SPAN_NUMBER && fmod(span_number(value, 0), 1) == 0;
    return span_is_string(name, names[span_type(value)]);
}

static bool is_text_of(Span value, Span choice) {
    g_autofree char *text = span_string(choice);
    return !text || span_is_string(value, text); /* other choices are not compared, and so may be right */
}

/* `allowed` is absent, one item or a list of them. */
static bool matches_any(Span value, Span allowed, bool (*matches)(Span, Span)) {
    if (span_type(allowed) != SPAN_ARRAY)
        return !allowed.data || matches(value, allowed);
    for (SpanIter it = span_iter(allowed); span_next(&it);)
        if (matches(value, it.value))
            return true;
    return false;
}

typedef struct {
    Span root;
    int left; /* how many more values may be looked at, so that no schema or call makes this slow */
} Check;

static bool breaks(Check *self, Span schema, Span value, int depth);

static bool breaks_members(Check *self, Span schema, Span object, int depth) {
    for (SpanIter it = span_iter(span_get(schema, "required")); self->left-- > 0 && span_next(&it);) {
        g_autofree char *name = span_string(it.value);
        if (name && !span_get(object, name).data)
            return true;
    }
    Span properties = span_get(schema, "properties");
    bool closed = span_is_false(span_get(schema, "additionalProperties")) &&
                  !span_get(schema, "patternProperties").data;
    for (SpanIter it = span_iter(object); self->left > 0 && span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        Span member = span_get(properties, name);
        if (member.data ? breaks(self, member, it.value, depth + 1) : self->left-- > 0 && closed)
            return true;
    }
    return false;
}

static bool breaks_all(Check *self, Span branches, Span value, int depth) {
    bool any = false;
    for (SpanIter it = span_iter(branches); span_next(&it); any = true)
        if (!breaks(self, it.value, value, depth + 1))
            return false;
    return any;
}

static bool breaks(Check *self, Span schema, Span value, int depth) {
    if (depth > MAX_DEPTH || self->left-- <= 0 || span_type(schema) != SPAN_OBJECT)
        return false;
    if (!matches_any(value, span_get(schema, "type"), has_type) ||
        !matches_any(value, span_get(schema, "enum"), is_text_of) ||
        breaks(self, schema_target(self->root, schema), value, depth + 1) ||
        breaks_all(self, span_get(schema, "anyOf"), value, depth) ||
        breaks_all(self, span_get(schema, "oneOf"), value, depth))
        return true;
    Span constant = span_get(schema, "const");
    if (constant.data && !is_text_of(value, constant))
        return true;
    if (span_type(value) == SPAN_OBJECT)
        return breaks_members(self, schema, value, depth);
    Span items = span_get(schema, "items");
    for (SpanIter it = span_iter(value); items.data && self->left > 0 && span_next(&it);)
        if (breaks(self, items, it.value, depth + 1))
            return true;
    return false;
}

bool wrong_call_is_plain(const Tool *tool, Span args) {
    return breaks(&(Check){tool->input_schema, MAX_VALUES_CHECKED}, tool->input_schema, args, 0);
}

char *wrong_call_amend(const Tool *tool, Span result) {
    g_autofree char *schema = wrong_call_schema(tool);
    g_autofree char *text = g_strconcat("The arguments do not fit this tool. ", schema, NULL);
    GString *out = g_string_new("{");
    write_members(out, result, NAMES("content"));
    write_array(out, "content");
    Span content = span_get(result, "content");
    for (SpanIter it = span_iter(content); span_type(content) == SPAN_ARRAY && span_next(&it);)
        write_span(out, NULL, it.value);
    write_object(out, NULL);
    write_string(out, "type", "text");
    write_string(out, "text", text);
    write_object_end(out);
    write_array_end(out);
    write_object_end(out);
    return g_string_free(out, FALSE);
}
