/* why_not.h: why a trial did not offer a tool that its reader expected. It is for the operator, and so names
 * servers and tools that the trial's caller cannot see. */
#pragma once
#include "service/search.h"

/* Writes members into an open JSON object. `reason` is a sentence, if the tool could not take part or was
 * dropped before it was judged; in that last case `explanation` is of a second trial in which it is judged.
 * With neither, `answer`'s own explanation has the tool among its candidates. */
void why_not_write(Service *service, const Scope *scope, const Query *query, const Answer *answer,
                   const char *tool_id, GString *out);
