#include "review/checks.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "catalog/words.h"

#include <string.h>

enum { MAX_NAME_BYTES = 128, MIN_WORDS = 3, LONG_DESCRIPTION_CHARS = 4000, LARGE_SCHEMA_BYTES = 64 << 10 };

static bool allows_object(Span type) {
    for (SpanIter it = span_iter(type); span_next(&it);)
        if (span_is_string(it.value, "object"))
            return true;
    return !type.data || span_is_string(type, "object");
}

const char *checks_fault(const Tool *tool) {
    SpanType schema = span_type(tool->input_schema);
    if (text_is_blank(tool->name))
        return "its name is blank";
    if (schema != SPAN_OBJECT && schema != SPAN_ABSENT && schema != SPAN_NULL)
        return "its inputSchema is not a JSON object";
    if (!allows_object(span_get(tool->input_schema, "type")))
        return "its inputSchema refuses an object, which arguments always are";
    if (span_is_string(span_get(span_get(tool->definition, "execution"), "taskSupport"), "required"))
        return "it runs only as an MCP task, which Switchboard does not relay";
    return NULL;
}

static void open_finding(GString *findings, const char *kind, const char *message) {
    write_object(findings, NULL);
    write_string(findings, "kind", kind);
    write_string(findings, "message", message);
}

void finding_add(GString *findings, const char *kind, const char *message) {
    open_finding(findings, kind, message);
    write_object_end(findings);
}

static bool only_repeats_name(const Tool *tool) {
    g_autofree char *both = g_strconcat(tool->name, " tool function ", tool->description, NULL);
    g_autofree char *name = g_strconcat(tool->name, " tool function", NULL);
    g_autoptr(GArray) all = terms_of(both);
    g_autoptr(GArray) own = terms_of(name);
    return all->len == own->len;
}

static const char *description_flaw(const Tool *tool) {
    if (text_is_blank(tool->description))
        return "it has no description, so only its name can be searched";
    if (g_utf8_strlen(tool->description, -1) > LONG_DESCRIPTION_CHARS)
        return "its description is very long, and only its start is searched";
    g_auto(GStrv) words = words_split(tool->description);
    if (words[0] && (g_strv_contains(NAMES("tbd", "fixme", "lorem", "placeholder"), words[0]) ||
                     g_str_has_prefix(tool->description, "TODO")))
        return "its description is a placeholder";
    if (g_strv_length(words) < MIN_WORDS)
        return "its description is too short to say what it does";
    return only_repeats_name(tool) ? "its description only repeats its name" : NULL;
}

static bool requires_unknown(Span required, Span properties) {
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (SpanIter it = span_iter(properties); span_next(&it);)
        g_hash_table_add(known, span_string(it.key));
    for (SpanIter it = span_iter(required); span_next(&it);) {
        g_autofree char *name = span_string(it.value);
        if (!name || !g_hash_table_contains(known, name))
            return true;
    }
    return false;
}

static const char *schema_flaw(Span schema) {
    Span properties = span_get(schema, "properties");
    Span required = span_get(schema, "required");
    if (span_type(schema) != SPAN_OBJECT)
        return "it has no inputSchema, so a model must guess its arguments";
    if (properties.data && span_type(properties) != SPAN_OBJECT)
        return "\"properties\" in its inputSchema is not an object";
    if (required.data && span_type(required) != SPAN_ARRAY)
        return "\"required\" in its inputSchema is not a list";
    if (properties.data && requires_unknown(required, properties))
        return "its inputSchema requires a parameter that it does not define";
    return schema.size > LARGE_SCHEMA_BYTES ? "its inputSchema is over 64 KiB" : NULL;
}

static void suggest(GString *findings, const char *message, const char *setting) {
    open_finding(findings, "override", message);
    write_span(findings, "setting", span_of(setting));
    write_object_end(findings);
}

static void compare_annotations(const Tool *tool, TextTraits text, GString *findings) {
    Traits traits = traits_resolve(tool, text);
    if (!traits.read_only && !traits.destructive && text.traits.destructive)
        suggest(findings, "it is annotated as not destructive, but its text reads as destructive",
                "{\"destructive\":true}");
    else if (!traits.read_only && !traits.destructive && tool->hints_read_only == STATED_YES)
        suggest(findings,
                "it is annotated read-only, but its text says that it changes something, so invoke_read "
                "refuses it; override that only if it changes nothing",
                "{\"read_only\":true}");
    else if (traits.destructive && text.traits.read_only)
        suggest(findings, "it is annotated destructive, but its text reads as read-only",
                "{\"destructive\":false}");
}

void checks_findings(const Tool *tool, TextTraits text, GString *findings) {
    size_t length = strlen(tool->name);
    if (length > MAX_NAME_BYTES ||
        strspn(tool->name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./") < length)
        finding_add(findings, "name", "its name is not 1 to 128 letters, digits and \"_-./\"");
    const char *flaw = description_flaw(tool);
    if (flaw)
        finding_add(findings, "description", flaw);
    flaw = checks_fault(tool) ? NULL : schema_flaw(tool->input_schema);
    if (flaw)
        finding_add(findings, "schema", flaw);
    compare_annotations(tool, text, findings);
}
