/* writer.h: JSON appended to a GString, for text that must carry spans unchanged.
 *
 * Every call takes the member's `key`, or NULL in an array or at the top, and adds a comma where one is due.
 * So the string must be empty, or end where a value or member may start or has just ended. */
#pragma once
#include "base/json/span.h"

void write_object(GString *out, const char *key);
void write_object_end(GString *out);
void write_array(GString *out, const char *key);
void write_array_end(GString *out);

/* A NULL `text` writes nothing. Invalid UTF-8 becomes U+FFFD. */
void write_string(GString *out, const char *key, const char *text);
/* The text as text_flatten gives it: on one line, cut, and "" for NULL. */
void write_cut(GString *out, const char *key, const char *text, size_t max_chars);
/* An array of the strings of a NULL-terminated list. A NULL list is an empty one. */
void write_list(GString *out, const char *key, char *const *list);
void write_int(GString *out, const char *key, gint64 number);
/* Six significant digits; null if it is not finite. */
void write_double(GString *out, const char *key, double number);
void write_bool(GString *out, const char *key, bool value);
/* An absent span writes nothing. */
void write_span(GString *out, const char *key, Span value);
/* Copies the members of `object` into the open one, but for the NULL-terminated `except` (may be NULL). */
void write_members(GString *out, Span object, const char *const *except);
