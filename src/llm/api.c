#include "llm/api.h"

#include "base/json/writer.h"

#include <string.h>

void llm_write_message(GString *out, const char *role, const char *content) {
    write_object(out, NULL);
    write_string(out, "role", role);
    write_string(out, "content", content);
    write_object_end(out);
}

/* Cuts `open` and `close` from the ends of `text` in place, if it has both. */
static char *unwrap(char *text, const char *open, const char *close) {
    if (!g_str_has_prefix(text, open) || !g_str_has_suffix(text + strlen(open), close))
        return text;
    text[strlen(text) - strlen(close)] = '\0';
    return g_strstrip(text + strlen(open));
}

/* Reads text that is one JSON object, in the wrappings that small models put round it. JSON in the midst of
 * prose is not taken, since the model may only be quoting it from an untrusted text. */
static json_object *parse_text(const char *text) {
    g_autofree char *copy = g_strdup(text);
    char *json = g_strstrip(copy);
    char *thought = g_str_has_prefix(json, "<think>") ? strstr(json, "</think>") : NULL;
    if (thought)
        json = g_strstrip(thought + strlen("</think>"));
    json = unwrap(unwrap(unwrap(json, "```json", "```"), "```", "```"), "<tool_call>", "</tool_call>");
    return json_parse_object(json, strlen(json), NULL);
}

static json_object *as_object(json_object *value) {
    if (json_object_is_type(value, json_type_string))
        return parse_text(json_object_get_string(value));
    return json_object_is_type(value, json_type_object) ? json_object_get(value) : NULL;
}

/* The text holds the arguments, or a whole call that the server failed to recognise. */
static json_object *arguments_in_text(const char *text, const char *tool) {
    g_autoptr(json_object) object = parse_text(text);
    json_object *inner = NULL;
    if (g_strcmp0(json_string(object, "name"), tool) == 0 &&
        (json_object_object_get_ex(object, "arguments", &inner) ||
         json_object_object_get_ex(object, "parameters", &inner)))
        return as_object(inner);
    return g_steal_pointer(&object);
}

static bool has_type(json_object *value, const char *type) {
    json_type actual = json_object_get_type(value);
    if (actual == json_type_int)
        return g_str_equal(type, "number") || g_str_equal(type, "integer");
    return g_str_equal(type, actual == json_type_double ? "number" : json_type_to_name(actual));
}

static bool is_required(json_object *schema, const char *key) {
    json_object *required = json_member(schema, "required", json_type_array);
    for (size_t i = 0; required && i < json_object_array_length(required); i++)
        if (g_strcmp0(json_object_get_string(json_object_array_get_idx(required, i)), key) == 0)
            return true;
    return false;
}

/* Checks types and required members; an optional one may be null. Only our own schema sets the depth. */
static bool conforms(json_object *value, json_object *schema, const char *name, GError **error) {
    const char *type = json_string(schema, "type");
    if (type && !has_type(value, type))
        return fail(error, SB_ERROR_INVALID, "in the LLM's answer, '%s' is missing or not of type %s", name,
                    type);
    json_object *items = json_member(schema, "items", json_type_object);
    if (items && json_object_is_type(value, json_type_array))
        for (size_t i = 0; i < json_object_array_length(value); i++)
            if (!conforms(json_object_array_get_idx(value, i), items, name, error))
                return false;
    json_object *properties = json_member(schema, "properties", json_type_object);
    if (!properties)
        return true;
    json_object_iter it;
    json_object_object_foreachC(properties, it) {
        json_object *member = json_object_object_get(value, it.key);
        if ((member || is_required(schema, it.key)) && !conforms(member, it.val, it.key, error))
            return false;
    }
    return true;
}

json_object *llm_arguments(const LlmReply *reply, const LlmCall *call, GError **error) {
    if (reply->stopped) {
        fail(error, SB_ERROR_INVALID, "the LLM stopped before it had answered (%s)", reply->stopped);
        return NULL;
    }
    if (reply->calls > 1) {
        fail(error, SB_ERROR_INVALID, "the LLM made %zu calls where one was asked for", reply->calls);
        return NULL;
    }
    g_autoptr(json_object) arguments = reply->calls  ? as_object(reply->arguments)
                                       : reply->text ? arguments_in_text(reply->text, call->tool)
                                                     : NULL;
    if (!arguments) {
        fail(error, SB_ERROR_INVALID, "the LLM did not answer with a well-formed call to %s", call->tool);
        return NULL;
    }
    g_autoptr(json_object) schema = json_parse_object(call->schema, strlen(call->schema), NULL);
    g_assert(schema);
    return conforms(arguments, schema, call->tool, error) ? g_steal_pointer(&arguments) : NULL;
}
