/* api.h: what differs between the two LLM APIs: the request's shape, and where the reply keeps things. */
#pragma once
#include "llm/client.h"

/* Room for a short answer, and for the reasoning that some models count against the same limit. */
enum { LLM_MAX_OUTPUT_TOKENS = 2048 };

/* A change to the request that some servers need. An Llm keeps a set of them, as bits. Bits are only ever
 * added, so adjusting a request ends. */
typedef struct {
    const char *word; /* in a refusal, it calls for this */
    unsigned bit;
    unsigned given;  /* bits that must all be set already */
    unsigned unless; /* bits of which none may be */
} LlmAdjustment;

/* The parts of a reply, borrowed from it. */
typedef struct {
    const char *stopped;    /* if not NULL, why the reply must be discarded */
    json_object *arguments; /* of the call to our tool: an object, or a string holding one */
    size_t calls;           /* to any tool */
    const char *text;
} LlmReply;

typedef struct {
    const char *path;
    /* `key` may be NULL. */
    void (*add_headers)(GPtrArray *headers, const char *base_url, const char *key);
    const LlmAdjustment *adjustments; /* the first that fits is taken; ended by a NULL word */
    /* Optional: those that a server needs without saying so, by its URL and by a reply that it gave. */
    unsigned (*adjust_to_url)(const char *base_url);
    unsigned (*adjust_to_reply)(json_object *body, bool has_answer);
    void (*write_request)(GString *out, const char *model, const LlmCall *call, unsigned adjusted);
    LlmReply (*read_reply)(json_object *body, const char *tool);
} LlmApi;

extern const LlmApi llm_openai, llm_anthropic;

void llm_write_message(GString *out, const char *role, const char *content);

/* The arguments in a reply, checked against the call's schema. The caller frees them. */
json_object *llm_arguments(const LlmReply *reply, const LlmCall *call, GError **error);
