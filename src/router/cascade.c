#include "router/cascade.h"

enum { SHOWN_A_SEARCH = 8 };

typedef struct {
    Hit hits[LLM_MAX_CANDIDATES];
    Candidate *candidates[LLM_MAX_CANDIDATES];
    size_t count;
} Offer;

static void offer_add(Offer *self, Candidate *candidate, int step) {
    for (size_t i = 0; i < self->count; i++)
        if (self->hits[i].tool == candidate->tool)
            return;
    if (self->count == LLM_MAX_CANDIDATES || !candidate_is_usable(candidate))
        return;
    self->hits[self->count] = (Hit){candidate->server, candidate->tool, candidate->fit, step};
    self->candidates[self->count++] = candidate;
}

/* Rank by rank, so that every search is represented when there are many. Where the best tool is blocked, the
 * rest are wrong ones, and only its stand-in is shown. */
static void offer_plan(Offer *self, const Plan *plan, const StepDecision *decisions) {
    for (size_t rank = 0; rank < SHOWN_A_SEARCH; rank++)
        for (guint i = 0; i < plan->searches->len; i++) {
            const Search *search = plan_search(plan, i);
            if (decisions && decisions[i].blocked && decisions[i].count)
                offer_add(self, decisions[i].chosen[0], (int)i);
            else if (!(decisions && decisions[i].blocked) && rank < search->candidates->len)
                offer_add(self, search_candidate(search, rank), decisions ? (int)i : 0);
        }
}

bool cascade_choose(LlmJudge *llm, const LlmSearch *search, const Plan *plan, const Plan *bare,
                    Judgement *judgement, GArray *hits, LlmVerdict *verdict, GError **error) {
    Offer offer = {0};
    offer_plan(&offer, plan, judgement->decisions);
    bool blocked = false;
    for (guint i = 0; i < plan->searches->len; i++)
        blocked |= judgement->decisions[i].blocked != NULL;
    if (bare && !blocked)
        offer_plan(&offer, bare, NULL);
    if (offer.count && !llm_judge_choose(llm, search, offer.hits, offer.count, verdict, error))
        return false;

    for (size_t i = 0; i < offer.count; i++)
        offer.candidates[i]->verdict = "the LLM passed it over";
    for (guint i = 0; i < plan->searches->len; i++)
        judgement->decisions[i].count = 0;
    for (size_t i = 0; i < verdict->count; i++) {
        size_t chosen = verdict->chosen[i];
        StepDecision *decision = &judgement->decisions[offer.hits[chosen].step];
        offer.candidates[chosen]->verdict = "chosen by the LLM";
        if (decision->count < MAX_CHOSEN)
            decision->chosen[decision->count++] = offer.candidates[chosen];
        g_array_append_val(hits, offer.hits[chosen]);
    }
    if (offer.count)
        judgement->doubt = search->widen && !verdict->count && !blocked ? DOUBT_EXHAUSTED : DOUBT_NONE;
    return true;
}
