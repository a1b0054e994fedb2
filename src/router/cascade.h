/* cascade.h: hands a search that the local judge is unsure of to the configured LLM. */
#pragma once
#include "router/judge.h"
#include "router/llm_judge.h"

/* Shows the LLM each search's best usable candidates, and replaces what `judgement` chose with its choice.
 * `bare` (may be NULL) is the plan from before the request was rewritten, whose candidates are shown too.
 * `hits` gets that choice in the LLM's order. On failure nothing is changed. */
bool cascade_choose(LlmJudge *llm, const LlmSearch *search, const Plan *plan, const Plan *bare,
                    Judgement *judgement, GArray *hits, LlmVerdict *verdict, GError **error);
