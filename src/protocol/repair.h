/* repair.h: makes JSON of text that is nearly that, in the ways in which servers get it wrong. */
#pragma once
#include <glib.h>

/* A copy in which:
 *  - bytes that are not UTF-8 are U+FFFD, as hosts written in JavaScript read them;
 *  - NaN and Infinity, which Python prints, are null, as JavaScript would have printed them;
 *  - control characters in strings are escaped, and a backslash that escapes nothing is itself;
 *  - there is no comma before a closing bracket.
 * Valid JSON comes out unchanged. The result may still be no JSON, so parse it. */
GString *json_repair(const char *text, size_t size);
