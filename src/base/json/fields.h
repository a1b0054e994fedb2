/* fields.h: typed members of a JSON object that a program sent. Null reads as absent, which gives NULL; a
 * value of another type is SB_ERROR_INVALID, with a sentence that names the member.
 *
 * Files that people edit go through config/jsonc.h instead, whose errors name a line.
 * Ownership: results are the caller's, also after a failure. */
#pragma once
#include "base/json/span.h"

bool field_text(Span object, const char *key, char **text, GError **error);
bool field_list(Span object, const char *key, GStrv *list, GError **error);
/* The same for a value that has been found already. `name` stands for it in errors. */
bool field_items(Span value, const char *name, GStrv *list, GError **error);
/* For errors: "a number", "an array" and so on. */
const char *field_type_name(Span value);
