/* client.h: asks a language model for one tool call, over an OpenAI-compatible API or Anthropic's.
 *
 * Forcing a call is not portable, so name the tool in the prompt too. When a server refuses a parameter, the
 * request is sent again without it, and the Llm remembers that; so keep one Llm for as long as its settings.
 * Ownership: counted references.
 * Threads:   any number may call at once. */
#pragma once
#include "base/cancel.h"
#include "base/json/tree.h"

typedef struct Llm Llm;

typedef struct {
    bool anthropic;
    const char *base_url; /* with the version, as in https://host.example/v1 */
    const char *model;
    const char *api_key; /* may be NULL */
} LlmOptions;

typedef struct {
    const char *system; /* the same from call to call, so that the provider can cache it */
    const char *user;
    const char *tool, *description;
    /* JSON text: an object schema with "required" and "additionalProperties": false. */
    const char *schema;
    Deadline deadline; /* of all attempts together */
    Cancel *cancel;
    /* Retry twice after passing faults, and ask again a server that ignored the tool. Without it,
     * the model is run at most once. */
    bool retry;
} LlmCall;

Llm *llm_new(const LlmOptions *options); /* copies them, and sends nothing */
Llm *llm_ref(Llm *self);
void llm_unref(Llm *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Llm, llm_unref)

/* The call's arguments, for the caller to free. They have the schema's required members, and its types;
 * their values are the caller's to check. A reply that is just such JSON, as text, counts as a call.
 * SB_ERROR_INVALID is a reply that is unusable; other codes are faults. No error quotes the key. */
json_object *llm_call(Llm *self, const LlmCall *call, GError **error);

/* Keeps an Llm, with its connections and what it has learnt of the server, until a reload
 * changes the options. It is for calls that someone waits on, so its Llm is skipped while it keeps failing
 * (breaker.h). */

typedef struct LlmCache LlmCache;

LlmCache *llm_cache_new(void);
void llm_cache_free(LlmCache *self);

/* A reference to the Llm for these options. One made for others lives on until its calls have ended. */
Llm *llm_cache_get(LlmCache *self, const LlmOptions *options);
