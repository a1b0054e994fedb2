/* llm_prompts.h: the words that the LLM judge is given.
 *
 * The rules are constant, so a provider can cache them. All that comes from users and backends goes in the
 * user's message, as one JSON object, where it cannot pose as a rule or as another candidate. */
#pragma once
#include "llm/client.h"
#include "router/llm_judge.h"

/* Each lacks its user message, deadline and cancel. */
extern const LlmCall llm_rewrite_call, llm_choose_call;

char *llm_rewrite_message(const LlmSearch *search);
char *llm_choose_message(const LlmSearch *search, const Hit *const *candidates, size_t count);
