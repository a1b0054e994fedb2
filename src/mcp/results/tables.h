/* tables.h: a table that makes up most of a text: CSV and its kin, or one drawn with bars, as in Markdown. */
#pragma once
#include "mcp/results/content.h"

/* It becomes {"columns": [names], "rows": [[cells]]}, which unlike an object for each row is never much
 * larger than the text. False, with `data` untouched, if there is none. */
bool tables_read(const char *text, Data *data);
