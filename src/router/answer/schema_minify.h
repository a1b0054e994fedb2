/* schema_minify.h: a tool's input schema in fewer tokens, accepting exactly the same values.
 *
 * Left out: white space, comments, titles that repeat a property's name, definitions that nothing refers to,
 * and `$schema` where no dialect would read the rest differently. All that stays keeps its text. */
#pragma once
#include "base/json/span.h"

void schema_minify(GString *out, Span schema);
/* The same without its descriptions, titles and examples: for one that is too long otherwise. */
void schema_minify_bare(GString *out, Span schema);

/* What the `$ref` of `schema` points to within `root`; absent if it has none, or points elsewhere. */
Span schema_target(Span root, Span schema);
