/* wrong_call.h: a call that does not fit its tool's schema is answered with that schema. A host that called a
 * search's alternative has seen only an outline of it.
 *
 * The backend stays the judge of what it accepts, since many take "5" for 5 or publish a stale schema. So
 * beyond a missing argument, the schema is only added to a refusal that the backend has already made. */
#pragma once
#include "catalog/tool.h"

/* "Its inputSchema is ...". The caller frees it. */
char *wrong_call_schema(const Tool *tool);
/* Whether `args` plainly break the schema: a wrong type, a value outside an enum, a missing or unknown
 * member. */
bool wrong_call_is_plain(const Tool *tool, Span args);
/* A failed `result` with one more text block, which gives the schema. The caller frees it. */
char *wrong_call_amend(const Tool *tool, Span result);
