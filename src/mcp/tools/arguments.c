#include "mcp/tools/arguments.h"

#include "base/json/fields.h"
#include "base/text.h"
#include "mcp/tools/wrong_call.h"

#include <string.h>

#define MAX_SHOWN_NAMES_BYTES 1000

bool arguments_text(Span arguments, const char *name, char **text, GError **error) {
    return field_text(arguments, name, text, error);
}

bool arguments_list(Span arguments, const char *name, GStrv *list, GError **error) {
    Span value = span_get(arguments, name);
    g_autofree char *text = span_string(value);
    if (!text)
        return field_items(value, name, list, error);
    if (span_parse(text, strlen(text), &value, NULL) && span_type(value) == SPAN_ARRAY)
        return field_items(value, name, list, error);
    *list = text_is_blank(text) ? g_new0(char *, 1) : g_strdupv((char **)NAMES(text));
    return true;
}

static bool read_flag(Span value, const char *name, bool *flag, GError **error) {
    *flag = span_is_true(value) || span_is_string(value, "true");
    return *flag || !span_is_given(value) || span_is_false(value) || span_is_string(value, "false") ||
           fail(error, SB_ERROR_INVALID, "`%s` must be true or false.", name);
}

bool arguments_flags(Span arguments, Flags *flags, bool *keep, GError **error) {
    const char *const *names = NAMES("allow_destructive", "allow_pii", "keep");
    Span values[3];
    span_pick(arguments, names, values);
    return read_flag(values[0], names[0], &flags->allow_destructive, error) &&
           read_flag(values[1], names[1], &flags->allow_pii, error) &&
           (!keep || read_flag(values[2], names[2], keep, error));
}

/* What was put beside `tool_id` was meant for the tool, and calling it without would be another call. */
static bool check_no_strays(Span arguments, GError **error) {
    for (SpanIter it = span_iter(arguments); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (!list_has((char **)NAMES("tool_id", "args", "allow_destructive", "allow_pii", "keep"), name))
            return fail(error, SB_ERROR_INVALID,
                        "`%.100s` is not an argument of invoke. Put the tool's own arguments in `args`.",
                        name);
    }
    return true;
}

bool arguments_for_tool(Span arguments, Span *args, char **decoded, GError **error) {
    *args = span_get(arguments, "args");
    *decoded = span_string(*args);
    g_autoptr(GError) cause = NULL;
    if (*decoded && !span_parse(*decoded, strlen(*decoded), args, &cause))
        return fail(error, SB_ERROR_INVALID,
                    "`args` must be an object, but is a string that does not hold one: %s.", cause->message);
    if (!*decoded && !span_is_given(*args))
        *args = span_of("{}");
    if (span_type(*args) != SPAN_OBJECT)
        return fail(error, SB_ERROR_INVALID, "`args` must be an object, not %s%s.",
                    *decoded ? "a string that holds " : "", field_type_name(*args));
    return span_is_given(span_get(arguments, "args")) || check_no_strays(arguments, error);
}

bool arguments_check_required(const Tool *tool, Span args, GError **error) {
    g_autoptr(GString) missing = g_string_new(NULL);
    Span required = span_get(tool->input_schema, "required");
    for (SpanIter it = span_iter(required); missing->len < MAX_SHOWN_NAMES_BYTES && span_next(&it);) {
        g_autofree char *name = it.in_object ? NULL : span_string(it.value);
        /* Schemas made from code often call an argument required although it has a default. */
        if (name && !span_get(args, name).data &&
            !span_get(span_get(span_get(tool->input_schema, "properties"), name), "default").data)
            g_string_append_printf(missing, "%s`%s`", missing->len ? ", " : "", name);
    }
    if (!missing->len)
        return true;
    g_autofree char *schema = wrong_call_schema(tool);
    return fail(error, SB_ERROR_INVALID, "%s was not called: `args` lacks the required %s. %s", tool->id,
                missing->str, schema);
}
