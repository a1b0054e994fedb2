/* advised_search.h: one search as learning takes part in it: it advises the router, and notes what the router
 * saw.
 *
 * Threads: the searching one. */
#pragma once
#include "learning/events.h"
#include "learning/reranker.h"
#include "router/router.h"

/* router_find with `advisor` (may be NULL). `acts` gains an Act for each text that can teach something,
 * complete but for who searched, and when. */
Answer *consult_router(Router *router, const Scope *scope, const Query *query, const Advisor *advisor,
                       Models *models, GPtrArray *acts);
