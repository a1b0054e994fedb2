/* render.h: an answer as the host sees it, within the size budget.
 *
 * Claude Code warns at 10,000 tokens of output, and Gemini CLI cuts a text at 40,000 characters. The budgets
 * below and the note's (notes.h) keep either form of an answer under both. */
#pragma once
#include "router/answer/briefings.h"
#include "router/router.h"

enum {
    TOOLS_BUDGET_BYTES = 18000,  /* of the tools that are shown in full */
    ANSWER_BUDGET_BYTES = 26000, /* of those, the instructions and the alternatives together */
    SHOWN_DESCRIPTION_CHARS = 2000,
    SHOWN_INSTRUCTION_CHARS = 2000, /* what Claude Code keeps of a server's that it is connected to */
};

typedef struct {
    const Scope *scope;
    const Query *query;
    Briefings *briefings;
    const GPtrArray
        *named; /* of Server: asked about by name, so their instructions are given anew. May be NULL. */
    GString *note;
} Rendering;

/* Sets `answer->shown`. A hit past the budget becomes an alternative, and an alternative past it is removed.
 * A tool that the request asks for by its id alone is shown whole, whatever its size. */
void render_answer(Answer *answer, const Rendering *rendering);
