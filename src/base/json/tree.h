/* tree.h: json-c trees, for JSON that we read for ourselves. What is relayed uses span.h and writer.h.
 *
 * Threads: json-c changes a tree when it counts references or prints it, so share a tree only for reading. */
#pragma once
#include "base/error.h"

#include <json.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* Parses a JSON object, strictly. */
json_object *json_parse_object(const char *text, size_t size, GError **error);

/* A member of the given type, borrowed; NULL or the fallback if `object` or the member is anything else. */
json_object *json_member(json_object *object, const char *key, json_type type);
const char *json_string(json_object *object, const char *key);
double json_number(json_object *object, const char *key, double fallback);
