/* judge.h: the local judge: from ranked candidates to the tools to offer, a refusal or a question. */
#pragma once
#include "router/plan.h"

enum { MAX_CHOSEN = 8, MAX_RUNNERS_UP = 8 };

/* What became of one search. */
typedef struct {
    Candidate *chosen[MAX_CHOSEN];
    size_t count;
    /* Usable tools that were not chosen but may be the right one after all. The host is shown
     * them in brief. */
    Candidate *runners_up[MAX_RUNNERS_UP];
    size_t runner_up_count;
    /* The best tool, if it fits but is withheld or out of reach. Anything chosen is then its twin. */
    Candidate *blocked;
    bool contested;
} StepDecision;

typedef enum {
    DOUBT_NONE,
    DOUBT_VAGUE,     /* the request does not say what is wanted */
    DOUBT_EXHAUSTED, /* even the wider search found nothing */
} Doubt;

typedef struct {
    StepDecision *decisions; /* one for each search of the plan */
    Doubt doubt;             /* if there is one, nothing is chosen and the host should ask */
    bool contested;
} Judgement;

/* `broad` offers a few tools for each search instead of the one best. It also sets each candidate's verdict.
 */
Judgement judge_plan(const Scope *scope, const Query *query, const Plan *plan, bool broad);
void judgement_clear(Judgement *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judgement, judgement_clear)
