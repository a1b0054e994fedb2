/* shared_client.h: keeps an Llm, with its connections and what it has learnt of the server, until a reload
 * changes the options.
 *
 * Threads: any. */
#pragma once
#include "llm/client.h"

typedef struct LlmCache LlmCache;

LlmCache *llm_cache_new(void);
void llm_cache_free(LlmCache *self);

/* A reference to the Llm for these options. One made for others lives on until its calls have ended. */
Llm *llm_cache_get(LlmCache *self, const LlmOptions *options);
