/* llm_judge.h: the two things that a search may ask an LLM: to rewrite a bare request into steps, and to
 * choose among candidates. Any error means that the local judge should answer, marked `degraded`.
 *
 * Ownership: an LlmJudge keeps its client, with its connections and what it has learnt of the server, until
 *            the settings change.
 * Threads:   any number ask at once. */
#pragma once
#include "router/router.h"

enum { LLM_MAX_CANDIDATES = 60 }; /* any further ones are not shown */

typedef struct LlmJudge LlmJudge;

typedef struct {
    const Scope *scope; /* its config has an LLM */
    const char *request;
    char *const *steps; /* the host's or the rewritten ones; may be NULL or empty */
    bool widen;         /* find_more_tools: near matches are welcome */
    Deadline deadline;  /* one for both calls of a search, from `llm.timeout_seconds` */
    Cancel *cancel;
} LlmSearch;

/* With no choice and no question, nothing fits. Declare it `g_auto(LlmVerdict) v = {0}`. */
typedef struct {
    size_t chosen[LLM_MAX_CANDIDATES]; /* indexes of candidates, in execution order, each once */
    size_t count;
    char *question; /* only when nothing is chosen; or NULL */
    char *missing;  /* for the note: what was asked for that no candidate does; or NULL */
} LlmVerdict;

LlmJudge *llm_judge_new(void);
void llm_judge_free(LlmJudge *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LlmJudge, llm_judge_free)

/* Steps to search for, as a host would have written them. Empty if the request needs no tool or is too vague
 * to tell; the judge can then say which. */
GStrv llm_judge_rewrite(LlmJudge *self, const LlmSearch *search, GError **error);

/* Give the best candidates first; repeats are shown once. An id that was not offered is an error. */
bool llm_judge_choose(LlmJudge *self, const LlmSearch *search, const Hit *candidates, size_t count,
                      LlmVerdict *verdict, GError **error);

void llm_verdict_clear(LlmVerdict *verdict);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LlmVerdict, llm_verdict_clear)
