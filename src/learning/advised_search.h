/* advised_search.h: one search as learning takes part in it: it advises the router, and notes what the router
 * saw.
 *
 * Threads: the searching one. */
#pragma once
#include "learning/events.h"
#include "learning/reranker.h"
#include "router/router.h"

/* router_find with `reranker` (may be NULL), whose advice is only taken once its sign test passes. `events`
 * gains a LearningEvent for each text that can teach something, complete but for who searched, and when. */
Answer *advised_search(Router *router, const Scope *scope, const Query *query, const Reranker *reranker,
                       Models *models, GPtrArray *events);
