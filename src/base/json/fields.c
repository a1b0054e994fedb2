#include "base/json/fields.h"

#include "base/text.h"

#define MAX_LIST_ITEMS 10000

const char *field_type_name(Span value) {
    return NAMES("absent", "null", "a boolean", "a number", "a string", "an array",
                 "an object")[span_type(value)];
}

bool field_text(Span object, const char *key, char **text, GError **error) {
    Span value = span_get(object, key);
    *text = span_string(value);
    return *text || !span_is_given(value) ||
           fail(error, SB_ERROR_INVALID, "`%s` must be a string, not %s.", key, field_type_name(value));
}

static bool add_items(GPtrArray *items, Span array, const char *name, GError **error) {
    for (SpanIter it = span_iter(array); span_next(&it);) {
        if (span_type(it.value) != SPAN_STRING)
            return fail(error, SB_ERROR_INVALID, "`%s` must be a list of strings, but holds %s.", name,
                        field_type_name(it.value));
        if (items->len == MAX_LIST_ITEMS)
            return fail(error, SB_ERROR_LIMIT, "`%s` has more items than the limit allows.", name);
        g_ptr_array_add(items, span_string(it.value));
    }
    return true;
}

bool field_items(Span value, const char *name, GStrv *list, GError **error) {
    *list = NULL;
    if (span_type(value) != SPAN_ARRAY)
        return !span_is_given(value) ||
               fail(error, SB_ERROR_INVALID, "`%s` must be a list of strings, not %s.", name,
                    field_type_name(value));
    GPtrArray *items = g_ptr_array_new();
    bool valid = add_items(items, value, name, error);
    *list = list_finish(items);
    return valid;
}

bool field_list(Span object, const char *key, GStrv *list, GError **error) {
    return field_items(span_get(object, key), key, list, error);
}
