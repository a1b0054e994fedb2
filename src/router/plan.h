/* plan.h: a query as the list of phrases to search, each with its ranked candidates.
 *
 * Ownership: a Plan points into its Scope. */
#pragma once
#include "router/ranker.h"

typedef struct {
    Phrase *request;
    float *request_namings; /* see naming_measure() */
    GPtrArray *phrases;     /* of Phrase: the steps, and the parts of those or of the request */
    GPtrArray *searches;    /* of Search, in execution order */
    JudgeKind judge;        /* the best local one that the models allow */
    const Thresholds *thresholds;
    bool degraded;
    gint64 retrieval_micros;
} Plan;

/* `steps` stands in for the query's own. `models` is NULL if there are none. */
Plan *plan_new(const Scope *scope, const Query *query, char *const *steps, const ModelSet *models,
               const Ranker *ranker);
void plan_free(Plan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

Search *plan_search(const Plan *self, size_t index);
bool plan_has_steps(const Plan *self);
