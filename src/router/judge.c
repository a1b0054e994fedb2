#include "router/judge.h"

#include <math.h>

/* The thresholds that decide a plain search are fitted, and come with the ranker. These say what the rest of
 * the product means by "wide" and "the same". Odds and fits are logarithms. */
#define WIDE_GAP 4.0F    /* a tool further behind the best is no rival, and no stand-in */
#define FOREIGN_BAR 1.5F /* a request in another language matches by accident */
#define NAMED 0.5F
#define TWIN_COSINE 0.9F
#define STAND_IN_COSINE 0.5F
enum { BROAD_COUNT = 5, SPARSE_COUNT = 3 };

typedef struct {
    const Scope *scope;
    const Thresholds *fitted;
    float bar;
    size_t breadth;    /* how many tools one search may offer, */
    float gap;         /* if they are this close to the best */
    bool only_readers; /* of two that change something, the wrong one does harm, so it is only an alternative
                        */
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

static void choose(StepDecision *decision, Candidate *candidate, const char *verdict) {
    decision->chosen[decision->count++] = candidate;
    candidate->verdict = verdict;
}

/* A sibling of a withheld tool does something else, however close it looks, so only a twin may stand in. */
static bool can_stand_in(const Rules *rules, const Candidate *blocked, const Candidate *other) {
    bool unwanted = other->features[FEATURE_NAMES_OTHER] >= NAMED;
    if (other->server == blocked->server || unwanted || other->odds <= rules->bar)
        return false;
    return are_interchangeable(rules->scope, blocked, other) ||
           (other->fit > blocked->fit - WIDE_GAP && does_same_job(rules->scope, blocked, other));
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
    for (guint i = 1; i < search->candidates->len; i++) {
        Candidate *other = search_candidate(search, i);
        float gap = best->fit - other->fit;
        if (!candidate_is_usable(other))
            continue;
        if (gap < WIDE_GAP && does_same_job(rules->scope, best, other)) {
            other->verdict = "does the same job as the chosen tool";
            continue;
        }
        decision->contested |= gap < rules->fitted->margin;
        bool harmless = !rules->only_readers ||
                        (best->features[FEATURE_ONLY_READS] && other->features[FEATURE_ONLY_READS]);
        if (decision->count < rules->breadth && gap < rules->gap && other->odds > rules->bar && harmless)
            choose(decision, other, "chosen: too close to the best to rule out");
    }
}

static void add_runner_up(StepDecision *decision, Candidate *candidate) {
    for (size_t i = 0; i < decision->count; i++)
        if (decision->chosen[i] == candidate)
            return;
    for (size_t i = 0; i < decision->runner_up_count; i++)
        if (decision->runners_up[i] == candidate)
            return;
    if (candidate_is_usable(candidate) && decision->runner_up_count < MAX_RUNNERS_UP)
        decision->runners_up[decision->runner_up_count++] = candidate;
}

static void add_near(const Search *search, const Thresholds *fitted, size_t most, StepDecision *decision) {
    for (guint i = 0; i < search->candidates->len && decision->runner_up_count < most; i++) {
        Candidate *best = search_candidate(search, 0), *other = search_candidate(search, i);
        /* A step that spells one server's tool by chance lifts it far above another's that does the job. */
        bool outshone =
            best->named && !*search->phrase->prefix && other->server != best->server && other->odds > 0;
        if (outshone || best->fit - other->fit < fitted->runner_up_gap)
            add_runner_up(decision, other);
    }
}

/* A step's prefix is only the host's guess at a server. So where the user named another, its best tool is
 * shown however far behind it is. */
static void add_named_by_user(const Search *search, StepDecision *decision) {
    for (guint i = 0; i < search->candidates->len; i++) {
        Candidate *other = search_candidate(search, i);
        if (other->features[FEATURE_REQUEST_NAMES_SERVER] < NAMED)
            continue;
        if (i && (!search->one_of_several || other->odds > 0))
            add_runner_up(decision, other);
        return;
    }
}

/* Where the best tool is blocked, its siblings do something else, and naming them would invite a wrong call.
 */
static void list_runners_up(const Search *search, const Thresholds *fitted, StepDecision *decision) {
    bool chat = search->request->intent[INTENT_CHAT] > fitted->chat;
    if (search->exact || decision->blocked || !search->candidates->len ||
        (chat && best_odds(search) < -fitted->margin))
        return;
    /* A tool that does the job for another product is worth knowing of, however sure the refusal. */
    if (best_odds(search) < fitted->wide_bar && search_candidate(search, 0)->features[FEATURE_ALIGNMENT] < 0)
        return;
    add_near(search, fitted, 1, decision);
    add_named_by_user(search, decision);
    add_near(search, fitted, MAX_RUNNERS_UP, decision);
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
    float clearance = best_odds(search) - rules->bar;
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
    StepDecision decision = {.contested = fabsf(clearance) < rules->fitted->margin};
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

/* A step has no particulars, so even a plain one may read as vague. `margin` is for steps what `sure` is for
 * requests. */
static bool is_sure(const Search *search, const Thresholds *fitted) {
    return search->exact || best_odds(search) > (search->phrase->is_step ? fitted->margin : fitted->sure);
}

static Doubt doubt_of(const Scope *scope, const Query *query, const Plan *plan,
                      const StepDecision *decisions) {
    bool answered = false;
    bool sure = false;
    bool vague = true;
    for (guint i = 0; i < plan->searches->len; i++) {
        answered |= decisions[i].count || decisions[i].blocked;
        vague &= plan_search(plan, i)->vague > plan->thresholds->vague;
        sure |= is_sure(plan_search(plan, i), plan->thresholds);
    }
    if (query->widen)
        return answered ? DOUBT_NONE : DOUBT_EXHAUSTED;
    bool stumped = query->steps && !plan_has_steps(plan); /* the host could not put it into steps */
    return !sure && (vague || stumped) && scope->count ? DOUBT_VAGUE : DOUBT_NONE;
}

static Rules rules_for(const Scope *scope, const Query *query, const Plan *plan, bool broad) {
    const Thresholds *fitted = plan->thresholds;
    if (query->widen || broad)
        return (Rules){scope, fitted, query->widen ? fitted->wide_bar : 0, BROAD_COUNT, WIDE_GAP, false};
    if (plan->judge == JUDGE_SPARSE)
        return (Rules){scope, fitted, 0, SPARSE_COUNT, WIDE_GAP, false};
    bool misread = plan->request->foreign && !plan->request->other_script && !plan_has_steps(plan);
    /* A step or a part is one action. A whole request may imply a second, or leave open which is meant. */
    bool whole = plan_search(plan, 0)->phrase == plan->request;
    return (Rules){scope,
                   fitted,
                   misread && plan->judge == JUDGE_LOCAL ? FOREIGN_BAR : 0,
                   whole ? 2 : 1,
                   fitted->second_gap,
                   true};
}

Judgement judge_plan(const Scope *scope, const Query *query, const Plan *plan, bool broad) {
    Rules rules = rules_for(scope, query, plan, broad);
    Judgement self = {.decisions = g_new(StepDecision, plan->searches->len)};
    for (guint i = 0; i < plan->searches->len; i++) {
        self.decisions[i] = decide(&rules, plan_search(plan, i));
        self.contested |= self.decisions[i].contested;
    }
    self.doubt = doubt_of(scope, query, plan, self.decisions);
    for (guint i = 0; self.doubt && i < plan->searches->len; i++) {
        for (size_t c = 0; c < self.decisions[i].count; c++)
            self.decisions[i].chosen[c]->verdict = "the request is too unclear to choose it";
        self.decisions[i] = (StepDecision){0};
    }
    for (guint i = 0; i < plan->searches->len; i++)
        list_runners_up(plan_search(plan, i), plan->thresholds, &self.decisions[i]);
    /* Without steps, the local judge is only to be trusted with one plain action that it is sure of. */
    const Search *first = plan_search(plan, 0);
    if (!plan_has_steps(plan) && !first->exact)
        self.contested |= plan->searches->len > 1 || best_odds(first) < plan->thresholds->sure;
    return self;
}

void judgement_clear(Judgement *self) {
    g_free(self->decisions);
}
