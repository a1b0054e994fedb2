#include "base/json/tree.h"

#include "base/bounds.h"
#include "base/json/span.h"

#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

json_object *json_parse_object(const char *text, size_t size, GError **error) {
    Span value;
    if (!span_parse(text, size, &value, error))
        return NULL;
    g_autoptr(json_tokener) tokener = json_tokener_new_ex(MAX_JSON_DEPTH + 1);
    json_object *object = NULL;
    if (span_type(value) == SPAN_OBJECT && value.size <= G_MAXINT)
        object = json_tokener_parse_ex(tokener, value.data, (int)value.size);
    if (!object)
        fail(error, SB_ERROR_INVALID, "expected a JSON object");
    return object;
}

json_object *json_member(json_object *object, const char *key, json_type type) {
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *json_string(json_object *object, const char *key) {
    return json_object_get_string(json_member(object, key, json_type_string));
}

double json_number(json_object *object, const char *key, double fallback) {
    json_object *member = json_member(object, key, json_type_double);
    if (!member)
        member = json_member(object, key, json_type_int);
    return member ? json_object_get_double(member) : fallback;
}
