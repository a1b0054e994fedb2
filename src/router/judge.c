#include "router/judge.h"

#include <math.h>

/* Odds are logarithms, so a bar of 0 means "as likely as not". These are calibrated on the suites. */
typedef struct {
    float bar;
    float named_raise;   /* added to it where a service is named */
    float runner_up_gap; /* a different tool this close is offered too */
} Thresholds;
static const Thresholds for_steps = {-0.6F, 1.0F, 1.2F};
static const Thresholds for_requests = {-0.2F, 1.4F, 0.9F};
static const Thresholds for_widening = {-6.0F, 1.0F, 0};

#define COMPANY_EASE 2.0F  /* off the bar, once another step or part of the request is clearly served */
#define FOREIGN_RAISE 1.5F /* a request in another language matches by accident */
#define SURE_ODDS 4.0F     /* a request that the host could not put into steps needs this much */
#define CLEAR_MARGIN 1.5F  /* nearer than this to the bar or to a rival, a verdict is contested */
#define TIE_GAP 0.5F
#define BROAD_GAP 4.0F
#define SUBSTITUTE_GAP 3.0F /* how far behind a blocked tool its stand-in may be */
#define TWIN_COSINE 0.9F
#define DISTINCT_COSINE 0.7F /* any closer, and a runner-up may be the same tool over again */
#define STAND_IN_COSINE 0.5F
#define VAGUE_ODDS 0.3F
#define TIE_VAGUE_ODDS 0.15F
#define RUNNER_UP_GAP 6.0F /* behind the best, for a tool to be worth a brief mention */
enum { BROAD_COUNT = 5, SPARSE_COUNT = 3, RUNNERS_UP = 5 };

typedef struct {
    const Scope *scope;
    Thresholds thresholds;
    size_t breadth; /* how many tools one search may offer; 0 for the best and at times a runner-up */
} Rules;

static float likeness(const Candidate *a, const Candidate *b) {
    if (!a->dense || !b->dense)
        return 0;
    return vector_cosine(index_vector(candidate_index(a), candidate_place(a), VIEW_DESCRIPTION),
                         index_vector(candidate_index(b), candidate_place(b), VIEW_DESCRIPTION));
}

/* Whether either tool would do wherever the other does. */
static bool are_interchangeable(const Scope *scope, const Candidate *a, const Candidate *b) {
    guint twins = catalog_similarity(scope->catalog, a->tool).twins;
    if (twins && twins == catalog_similarity(scope->catalog, b->tool).twins)
        return true;
    return (a->server != b->server && g_str_equal(a->tool->name, b->tool->name)) ||
           likeness(a, b) > TWIN_COSINE;
}

/* Two services' tools that both fit one phrase, and resemble each other, are two ways to do one job. */
static bool does_same_job(const Scope *scope, const Candidate *a, const Candidate *b) {
    return are_interchangeable(scope, a, b) || (a->server != b->server && likeness(a, b) > STAND_IN_COSINE);
}

static float best_odds(const Search *search) {
    return search->candidates->len ? search_candidate(search, 0)->odds : -INFINITY;
}

/* How far a candidate's odds clear its bar. Where a service is named, the likely mistake is to offer the
 * wrong action on it or the right one on another, and either does harm; so the bar is higher. */
static float surplus(const Rules *rules, const Candidate *candidate) {
    static const Feature namings[] = {FEATURE_PREFIX_IS_SERVER, FEATURE_PREFIX_IS_OTHER,
                                      FEATURE_BRAND_IS_SERVER, FEATURE_BRAND_IS_OTHER,
                                      FEATURE_BRAND_NOT_IN_SERVER};
    float named = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(namings); i++)
        named = MAX(named, candidate->features[namings[i]]);
    return candidate->odds - rules->thresholds.bar - rules->thresholds.named_raise * named;
}

static float clearance_of(const Rules *rules, const Search *search) {
    return search->candidates->len ? surplus(rules, search_candidate(search, 0)) : -INFINITY;
}

static void choose(StepDecision *decision, Candidate *candidate, const char *verdict) {
    decision->chosen[decision->count++] = candidate;
    candidate->verdict = verdict;
}

/* A sibling of a withheld tool does something else, however close it looks, so only a twin may stand in. */
static bool can_stand_in(const Rules *rules, const Candidate *blocked, const Candidate *other) {
    bool unwanted =
        other->features[FEATURE_PREFIX_IS_OTHER] > 0.5F || other->features[FEATURE_BRAND_IS_OTHER] > 0.5F;
    if (other->server == blocked->server || unwanted || surplus(rules, other) <= 0)
        return false;
    return are_interchangeable(rules->scope, blocked, other) ||
           (other->fit > blocked->fit - SUBSTITUTE_GAP && does_same_job(rules->scope, blocked, other));
}

static void choose_stand_in(const Rules *rules, const Search *search, StepDecision *decision) {
    for (guint i = 1; i < search->candidates->len && !decision->count; i++) {
        Candidate *other = search_candidate(search, i);
        if (!can_stand_in(rules, decision->blocked, other))
            continue;
        if (candidate_is_usable(other))
            choose(decision, other, "chosen: stands in for the best, which cannot be used");
        else
            other->wanted = true;
    }
}

static void choose_others(const Rules *rules, const Search *search, StepDecision *decision) {
    const Candidate *best = decision->chosen[0];

    bool first_rival = true;
    for (guint i = 1; i < search->candidates->len; i++) {
        Candidate *other = search_candidate(search, i);
        float gap = best->fit - other->fit;
        if (!candidate_is_usable(other))
            continue;
        if (gap < BROAD_GAP && does_same_job(rules->scope, best, other)) {
            other->verdict = "does the same job as the chosen tool";
            continue;
        }
        decision->contested |= gap < CLEAR_MARGIN;
        if (decision->count < rules->breadth && gap < BROAD_GAP && surplus(rules, other) > 0)
            choose(decision, other, "chosen: near enough for a wide search");
        else if (!rules->breadth && first_rival && gap < rules->thresholds.runner_up_gap &&
                 other->likeness < DISTINCT_COSINE)
            choose(decision, other, "chosen: too close to the best to rule out");
        first_rival = false;
    }
}

static bool is_chosen(const StepDecision *decision, const Candidate *candidate) {
    for (size_t i = 0; i < decision->count; i++)
        if (decision->chosen[i] == candidate)
            return true;
    return false;
}

/* Where the best tool is blocked, its siblings do something else, and naming them would invite a wrong call.
 */
static void list_runners_up(const Search *search, StepDecision *decision) {
    if (search->exact || decision->blocked)
        return;
    for (guint i = 0; i < search->candidates->len && decision->runner_up_count < RUNNERS_UP; i++) {
        Candidate *other = search_candidate(search, i);
        bool near = !decision->count || decision->chosen[0]->fit - other->fit < RUNNER_UP_GAP;
        if (near && candidate_is_usable(other) && !is_chosen(decision, other))
            decision->runners_up[decision->runner_up_count++] = other;
    }
}

static StepDecision decide_exact(const Search *search) {
    StepDecision decision = {0};
    for (guint i = 0; i < search->candidates->len && decision.count < MAX_CHOSEN; i++)
        if (candidate_is_usable(search_candidate(search, i)))
            choose(&decision, search_candidate(search, i), "chosen: asked for by name");
    decision.blocked = decision.count ? NULL : search_candidate(search, 0);
    return decision;
}

static StepDecision decide(const Rules *rules, const Search *search) {
    float clearance = clearance_of(rules, search);
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *candidate = search_candidate(search, i);
        candidate->likeness = likeness(search_candidate(search, 0), candidate);
        candidate->verdict = candidate->access > ACCESS_NEEDS_FLAG ? "withheld"
                             : candidate->reach != REACH_OK        ? "its server is out of reach"
                             : clearance > 0 || search->exact      ? "another fits better"
                                                                   : "does not do the job";
    }
    if (search->exact)
        return decide_exact(search);
    StepDecision decision = {.contested = fabsf(clearance) < CLEAR_MARGIN};
    if (clearance <= 0)
        return decision;
    Candidate *best = search_candidate(search, 0);
    if (candidate_is_usable(best)) {
        choose(&decision, best, "chosen: the best fit");
        choose_others(rules, search, &decision);
    } else {
        decision.blocked = best;
        choose_stand_in(rules, search, &decision);
    }
    return decision;
}

/* Offering both would leave the host to guess between looking at a thing and changing it. */
static bool is_tie(const Phrase *request, const StepDecision *decision) {
    if (decision->count < 2 || decision->chosen[0]->fit - decision->chosen[1]->fit > TIE_GAP)
        return false;
    const Candidate *a = decision->chosen[0];
    const Candidate *b = decision->chosen[1];
    return request->intent[INTENT_VAGUE] > TIE_VAGUE_ODDS && !a->features[FEATURE_VERB_IN_NAME] &&
           !b->features[FEATURE_VERB_IN_NAME];
}

static Doubt doubt_of(const Query *query, const Plan *plan, const StepDecision *decisions) {
    bool answered = false;
    bool sure = false;
    for (guint i = 0; i < plan->searches->len; i++) {
        answered |= decisions[i].count || decisions[i].blocked;
        sure |= plan_search(plan, i)->exact || best_odds(plan_search(plan, i)) > SURE_ODDS;
    }
    if (query->widen)
        return answered ? DOUBT_NONE : DOUBT_EXHAUSTED;
    if (plan_has_steps(plan) || plan_search(plan, 0)->exact)
        return DOUBT_NONE;
    bool vague = plan->request->intent[INTENT_VAGUE] > VAGUE_ODDS && !plan->request->foreign;
    if (!sure && (query->steps || vague))
        return DOUBT_VAGUE;
    return plan->searches->len == 1 && is_tie(plan->request, &decisions[0]) ? DOUBT_TIE : DOUBT_NONE;
}

static bool has_company(const Rules *rules, const Plan *plan) {
    for (guint i = 0; plan->searches->len > 1 && i < plan->searches->len; i++)
        if (clearance_of(rules, plan_search(plan, i)) > CLEAR_MARGIN)
            return true;
    return false;
}

Judgement judge_plan(const Scope *scope, const Query *query, const Plan *plan, bool broad) {
    Rules rules = {scope,
                   query->widen           ? for_widening
                   : plan_has_steps(plan) ? for_steps
                                          : for_requests,
                   query->widen || broad         ? BROAD_COUNT
                   : plan->judge == JUDGE_SPARSE ? SPARSE_COUNT
                                                 : 0};
    if (plan->request->foreign && !plan_has_steps(plan) && plan->judge == JUDGE_LOCAL)
        rules.thresholds.bar += FOREIGN_RAISE;
    if (has_company(&rules, plan))
        rules.thresholds.bar -= COMPANY_EASE;
    Judgement self = {.decisions = g_new(StepDecision, plan->searches->len)};
    for (guint i = 0; i < plan->searches->len; i++) {
        self.decisions[i] = decide(&rules, plan_search(plan, i));
        self.contested |= self.decisions[i].contested;
    }
    self.doubt = doubt_of(query, plan, self.decisions);
    for (guint i = 0; self.doubt && i < plan->searches->len; i++) {
        for (size_t c = 0; c < self.decisions[i].count; c++)
            self.decisions[i].chosen[c]->verdict = "the request is too unclear to choose it";
        self.decisions[i] = (StepDecision){0};
    }
    for (guint i = 0; i < plan->searches->len; i++)
        list_runners_up(plan_search(plan, i), &self.decisions[i]);
    /* Without steps, the local judge is only to be trusted with one plain action that it is sure of. */
    const Search *first = plan_search(plan, 0);
    if (!plan_has_steps(plan) && !first->exact)
        self.contested |= plan->searches->len > 1 || best_odds(first) < SURE_ODDS;
    return self;
}

void judgement_clear(Judgement *self) {
    g_free(self->decisions);
}
