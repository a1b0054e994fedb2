#include "base/json.h"

#include "base/bounds.h"
#include "base/span.h"

#include <glib/gstdio.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

#define MAX_FILE_BYTES MAX_MESSAGE_BYTES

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

static int line_at(const char *text, const char *place) {
    int line = 1;
    for (const char *p = text; p < place; p++)
        line += *p == '\n';
    return line;
}

/* json-c would also take single quotes, `True` and text after the object. Only the last loses anything. */
static json_object *parse_lenient(const char *path, const char *text, size_t size, GError **error) {
    const char *invalid = NULL;
    if (!g_utf8_validate_len(text, size, &invalid)) {
        fail(error, SB_ERROR_INVALID, "%s:%d: not UTF-8 text; save the file as UTF-8", path,
             line_at(text, invalid));
        return NULL;
    }
    g_autofree char *ended = g_strconcat(text, "\n", NULL); /* closes a comment on the last line */
    g_autoptr(json_tokener) tokener = json_tokener_new_ex(MAX_JSON_DEPTH + 1);
    g_autoptr(json_object) object = json_tokener_parse_ex(tokener, ended, (int)size + 2);
    size_t end = MIN(json_tokener_get_parse_end(tokener), size);
    enum json_tokener_error code = json_tokener_get_error(tokener);
    const char *cause = code != json_tokener_success                     ? json_tokener_error_desc(code)
                        : !json_object_is_type(object, json_type_object) ? "expected a JSON object"
                        : end < size                                     ? "text after the closing brace"
                                                                         : NULL;
    if (cause) {
        fail(error, SB_ERROR_INVALID, "%s:%d: %s", path, line_at(text, text + end), cause);
        return NULL;
    }
    return g_steal_pointer(&object);
}

json_object *json_read_file(const char *path, GError **error) {
    g_autofree char *contents = NULL;
    size_t size = 0;
    GStatBuf status;
    if (g_stat(path, &status) == 0 && status.st_size > MAX_FILE_BYTES) {
        fail(error, SB_ERROR_LIMIT, "%s: larger than the limit of %d MB", path, MAX_FILE_BYTES >> 20);
        return NULL;
    }
    if (!g_file_get_contents(path, &contents, &size, error))
        return NULL;
    size_t bom = g_str_has_prefix(contents, "\xEF\xBB\xBF") ? 3 : 0;
    return parse_lenient(path, contents + bom, size - bom, error);
}

char *json_print(json_object *value) {
    return g_strdup(json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
}

json_object *json_member(json_object *object, const char *key, json_type type) {
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *json_string(json_object *object, const char *key) {
    return json_object_get_string(json_member(object, key, json_type_string));
}

bool json_flag(json_object *object, const char *key, bool fallback) {
    json_object *member = json_member(object, key, json_type_boolean);
    return member ? json_object_get_boolean(member) : fallback;
}

double json_number(json_object *object, const char *key, double fallback) {
    json_object *member = json_member(object, key, json_type_double);
    if (!member)
        member = json_member(object, key, json_type_int);
    return member ? json_object_get_double(member) : fallback;
}
