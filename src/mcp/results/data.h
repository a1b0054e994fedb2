/* data.h: the JSON that stands for a result in SQL. Servers seldom send plain JSON, so other notations are
 * converted. Numbers keep their digits. */
#pragma once
#include "mcp/results/content.h"

/* `text` is the result's content_text. The Data borrows both. */
Data data_of(Span result, const char *text);
