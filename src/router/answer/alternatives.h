/* alternatives.h: the tools that a host may need instead of the verdict, or besides it.
 *
 * A wrong or partial verdict costs the host a whole turn, and a tool in brief costs about 50 tokens. */
#pragma once
#include "router/judge.h"

enum { MAX_ALTERNATIVES = 12 };

/* Fills `answer->alternatives`, most useful first, once its hits are settled. */
void alternatives_gather(Answer *answer, const Scope *scope, const Query *query, const Plan *plan,
                         const Judgement *judgement);
