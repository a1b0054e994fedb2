/* reranker.h: one tenant's re-ranking: a function of its examples, in their order, and of nothing else.
 *
 * It is a kernel logistic regression on top of the router's own scores. Each example holds a weight for its
 * candidates and for "nothing fits", as large as the router's error on it was, and lends them to texts that
 * resemble it. So it adds little where the router is already right, and a tool with one example does not
 * attract unrelated requests. (Moving a tool's vector towards its examples does.)
 *
 * Before an example is learned from, it is a test of what was learned so far: see Record.
 *
 * Ownership: counted references.
 * Threads:   immutable once shared. To teach a shared one, teach a copy. */
#pragma once
#include "base/sync.h"
#include "learning/examples.h"
#include "learning/sign_test.h"

typedef struct Advisor Advisor;

Advisor *advisor_new(const char *encoder); /* it ignores the examples of any other encoder */
Advisor *advisor_copy(const Advisor *self);
Advisor *advisor_ref(Advisor *self);
void advisor_unref(Advisor *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Advisor, advisor_unref)

void advisor_teach(Advisor *self, const Example *example);
size_t advisor_size(const Advisor *self); /* the examples that it has learned from */
const Record *advisor_record(const Advisor *self);

/* What an Advisor makes of one text. It borrows the Advisor. */
typedef struct Opinion Opinion;

Opinion *opinion_new(const Advisor *advisor, Vector vector);
void opinion_free(Opinion *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Opinion, opinion_free)

/* Whether texts like this one often took more than one tool. */
bool opinion_expects_several(const Opinion *self);
/* Writes the ids of the tools that it favours most, if any, and returns how many. */
size_t opinion_favourites(const Opinion *self, const char **ids, size_t capacity);
/* A candidate's scores with the advice added. `best_odds` are those of the router's own first choice. */
Option opinion_revise(const Opinion *self, Option option, float best_odds);
