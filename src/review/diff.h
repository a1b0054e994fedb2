/* diff.h: how one definition differs from another, for a person to read.
 *
 * Threads: any. */
#pragma once
#include "base/json/span.h"

/* Lines of "- path: old" and "+ path: new", with whatever is invisible spelt out, so it is safe on a
 * terminal. Either side may be absent. The caller frees it. */
char *diff_definitions(Span before, Span after);
