/* api.h: what differs between the two LLM APIs: the request's shape, and where the reply keeps things. */
#pragma once
#include "llm/client.h"

/* Room for a short answer, and for the reasoning that some models count against the same limit. */
enum { LLM_MAX_OUTPUT_TOKENS = 2048 };

/* A change to the request that some servers need. An Llm keeps a set of them, as bits. */
typedef struct {
    const char *parameter; /* the word in a refusal that calls for it */
    unsigned bit;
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
    const char *key_header; /* the key follows this */
    const char *version_header;
    const LlmAdjustment *adjustments; /* ended by a NULL parameter */
    void (*write_request)(GString *out, const char *model, const LlmCall *call, unsigned adjusted);
    LlmReply (*read_reply)(json_object *body, const char *tool);
} LlmApi;

extern const LlmApi llm_openai, llm_anthropic;

void llm_write_message(GString *out, const char *role, const char *content);

/* The arguments in a reply, checked against the call's schema. The caller frees them. */
json_object *llm_arguments(const LlmReply *reply, const LlmCall *call, GError **error);
