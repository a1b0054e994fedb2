/* render.h: an answer's tools as the host sees them, within the size budget. */
#pragma once
#include "router/plan.h"

enum {
    RESULT_BUDGET_BYTES = 48000, /* of all the tools in one answer */
    SHOWN_DESCRIPTION_CHARS = 2000,
};

/* Fills `answer->shown`. Hits past the budget are removed and named in `note`. A tool that the request asks
 * for by its id alone is shown whole, whatever its size. */
void render_hits(Answer *answer, const Scope *scope, const Plan *plan, GString *note);
