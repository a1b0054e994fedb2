/* signature.h: a tool's arguments in one short line, such as `id: string, state?: open|closed, tags?:
 * string[]`.
 *
 * It has every required argument, and as many of the optional ones as fit. `…` marks what is left out. */
#pragma once
#include "base/json/span.h"

/* `sibling` is the schema of an unrelated tool of the same server, or empty. The caller frees the result. */
char *signature_of(Span schema, Span sibling);
