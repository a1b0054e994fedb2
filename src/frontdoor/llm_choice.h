/* llm_choice.h: asks the configured LLM for a preset, once.
 *
 * Threads: any number ask at once. */
#pragma once
#include "frontdoor/door.h"
#include "llm/client.h"

/* An offered preset, with the model's own words in `reason`, for g_free(). Any other answer is an error. */
const Preset *llm_choose_preset(LlmCache *clients, const LlmSettings *settings, const Menu *menu,
                                const RouteRequest *route, char **reason, GError **error);
