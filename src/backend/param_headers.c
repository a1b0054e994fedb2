#include "backend/param_headers.h"

#include "base/text.h"
#include "protocol/header_value.h"

#include <math.h>

#define KEYWORD "x-mcp-header"
#define MAX_SAFE_INTEGER 9007199254740991.0

/* Whether a subschema anywhere below uses the keyword. Examples and defaults are data, not schemas. */
static bool mentions_keyword(Span key, Span value) {
    for (const char *const *data = NAMES("default", "const", "enum", "examples"); *data; data++)
        if (span_is_string(key, *data))
            return false;
    if (span_is_string(key, KEYWORD))
        return true;
    for (SpanIter it = span_iter(value); span_next(&it);)
        if (mentions_keyword(it.key, it.value))
            return true;
    return false;
}

static bool check_marked(Span schema, Span mark, GHashTable *names) {
    g_autofree char *name = span_string(mark);
    Span type = span_get(schema, "type");
    return name && text_is_http_token(name) && g_hash_table_add(names, g_ascii_strdown(name, -1)) &&
           (span_is_string(type, "string") || span_is_string(type, "integer") ||
            span_is_string(type, "boolean"));
}

static bool check_schema(Span schema, GHashTable *names) {
    for (SpanIter it = span_iter(schema); span_next(&it);) {
        if (span_is_string(it.key, KEYWORD)) {
            if (!check_marked(schema, it.value, names))
                return false;
        } else if (span_is_string(it.key, "properties")) {
            for (SpanIter property = span_iter(it.value); span_next(&property);)
                if (!check_schema(property.value, names))
                    return false;
        } else if (mentions_keyword(it.key, it.value)) {
            return false;
        }
    }
    return true;
}

bool param_headers_check(Span input_schema) {
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return check_schema(input_schema, names);
}

static char *argument_text(Span value) {
    double number = span_number(value, NAN);
    if (fabs(number) <= MAX_SAFE_INTEGER && number == floor(number))
        return g_strdup_printf("%" G_GINT64_FORMAT, (gint64)number);
    SpanType type = span_type(value);
    return type == SPAN_BOOL || type == SPAN_NUMBER ? span_dup(value) : span_string(value);
}

void param_headers_add(GStrvBuilder *headers, Span input_schema, Span arguments) {
    if (span_type(arguments) != SPAN_OBJECT)
        return;
    for (SpanIter it = span_iter(span_get(input_schema, "properties")); it.in_object && span_next(&it);) {
        if (!mentions_keyword((Span){0}, it.value))
            continue;
        g_autofree char *property = span_string(it.key);
        g_autofree char *name = span_string(span_get(it.value, KEYWORD));
        Span value = span_get(arguments, property);
        g_autofree char *text = name && text_is_http_token(name) ? argument_text(value) : NULL;
        if (text) {
            g_autofree char *encoded = header_value_encode(text);
            g_autofree char *header = g_strconcat("Mcp-Param-", name, ": ", encoded, NULL);
            g_strv_builder_add(headers, header);
        }
        param_headers_add(headers, it.value, value);
    }
}
