/* consult.h: asks the configured LLM for a preset, once.
 *
 * Ownership: a Consultant keeps its client, with its connections and what it has learnt of the server, until
 *            the settings change.
 * Threads:   any number ask at once. */
#pragma once
#include "frontdoor/door.h"

typedef struct Consultant Consultant;

Consultant *consultant_new(void);
void consultant_free(Consultant *self);

/* An offered preset, with the model's own words in `reason`, for g_free(). Any other answer is an error. */
const Preset *consultant_ask(Consultant *self, const LlmSettings *settings, const Menu *menu,
                             const Inquiry *inquiry, char **reason, GError **error);
