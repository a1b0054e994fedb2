#include "base/json/tree.h"

#include "base/bounds.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

json_object *json_parse_object(const char *text, size_t size, GError **error) {
    g_autoptr(json_tokener) tokener = json_tokener_new_ex(MAX_JSON_DEPTH + 1);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    g_autoptr(json_object) value = size <= G_MAXINT ? json_tokener_parse_ex(tokener, text, (int)size) : NULL;
    if (json_object_is_type(value, json_type_object))
        return g_steal_pointer(&value);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    fail(error, SB_ERROR_INVALID, "expected a JSON object%s%s", fault ? ": " : "",
         fault == json_tokener_continue ? "it ends too soon"
         : fault                        ? json_tokener_error_desc(fault)
                                        : "");
    return NULL;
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
