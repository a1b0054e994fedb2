/* reranker.h: one tenant's re-ranking: a function of its examples, in their order, and of nothing else.
 *
 * It is a kernel logistic regression on top of the router's own scores. Each example holds a weight for its
 * candidates and for "nothing fits", as large as the router's error on it was, and lends them to texts that
 * resemble it. So it adds little where the router is already right, and a tool with one example does not
 * attract unrelated requests. (Moving a tool's vector towards its examples does.)
 *
 * Before an example is learned from, it is a test of what was learned so far: see SignTest.
 *
 * Ownership: counted references.
 * Threads:   immutable once shared. To teach a shared one, teach a copy. */
#pragma once
#include "base/sync.h"
#include "learning/habits.h"
#include "learning/sign_test.h"

typedef struct Reranker Reranker;

Reranker *reranker_new(const char *encoder); /* it ignores the examples of any other encoder */
Reranker *reranker_copy(const Reranker *self);
Reranker *reranker_ref(Reranker *self);
void reranker_unref(Reranker *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reranker, reranker_unref)

void reranker_teach(Reranker *self, const Example *example);
size_t reranker_size(const Reranker *self); /* the examples that it has learned from */
const SignTest *reranker_sign_test(const Reranker *self);
const Habits *reranker_habits(const Reranker *self); /* of the same examples, whatever their encoder */

/* What a Reranker makes of one text. It borrows the Reranker. */
typedef struct Advice Advice;

Advice *advice_new(const Reranker *reranker, Vector vector);
void advice_free(Advice *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Advice, advice_free)

/* Whether texts like this one often took more than one tool. */
bool advice_expects_several(const Advice *self);
/* Writes the ids of the tools that it favours most, if any, and returns how many. */
size_t advice_favourites(const Advice *self, const char **ids, size_t capacity);
/* A candidate's scores with the advice added. `best_odds` are those of the router's own first choice. */
Option advice_revise(const Advice *self, Option option, float best_odds);
