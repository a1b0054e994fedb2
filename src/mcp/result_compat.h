/* result_compat.h: a backend's result for a host that may speak another revision. Only what that host's
 * revision requires is changed; every other byte stays. */
#pragma once
#include "base/json/span.h"
#include "protocol/revision.h"

typedef enum { RESULT_OF_TOOL, RESULT_OF_PROMPT, RESULT_OF_RESOURCE, RESULT_OF_COMPLETION } ResultKind;

/* Writes the members of `result` into the open object `out`. */
void result_compat_write(GString *out, ResultKind kind, Span result, Revision host);
/* Whether it is a modern backend's request for input, and not yet the result. */
bool result_wants_input(Span result);
