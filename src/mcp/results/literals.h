/* literals.h: JSON or Python literals that make up most of a text: after a sentence, in a code fence, or one
 * to a line. Python servers often answer with `str(rows)`. */
#pragma once
#include "mcp/results/content.h"

/* Several values become one array. False, with `data` untouched, if the text is mostly something else. */
bool literals_read(const char *text, Data *data);
