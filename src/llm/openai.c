/* openai.c: the chat API that nearly every server copies, each with gaps of its own.
 *
 * The first request forces a tool call, which most take. Where tools are refused or ignored, the same schema
 * goes in `response_format`. The messages never change, so a prompt is the same on every server. */
#include "base/json/writer.h"
#include "base/url.h"
#include "llm/api.h"

#include <string.h>

enum {
    OLD_TOKEN_LIMIT = 1 << 0,
    NEW_TOKEN_LIMIT = 1 << 1, /* overrides the above */
    NO_TOOL_CHOICE = 1 << 2,
    NO_PARALLEL_FLAG = 1 << 3,
    EFFORT_NONE = 1 << 4,
    EFFORT_LOW = 1 << 5,    /* overrides the above */
    EFFORT_UNSAID = 1 << 6, /* overrides both */
    SCHEMA = 1 << 7,
    NO_SCHEMA = 1 << 8, /* overrides the above */
    COLD = 1 << 9,
    NOT_COLD = 1 << 10, /* overrides the above */
    /* Ollama silently ignores `tool_choice` and `max_completion_tokens`. Unless told otherwise, it samples at
     * a temperature of 1 and lets a model think for longer than a search can wait. */
    LIKE_OLLAMA = SCHEMA | OLD_TOKEN_LIMIT | EFFORT_NONE | COLD,
};
enum { OLLAMA_PORT = 11434 };

static const LlmAdjustment adjustments[] = {
    /* Some models take tools only with their reasoning off. Others cannot turn it off, and so take none. */
    {.word = "reasoning_effort", .bit = EFFORT_NONE, .unless = EFFORT_LOW | SCHEMA},
    {.word = "reasoning_effort", .bit = SCHEMA | EFFORT_LOW, .given = EFFORT_NONE},
    {.word = "reasoning_effort", .bit = EFFORT_UNSAID, .given = EFFORT_LOW},
    {.word = "reasoning.effort", .bit = SCHEMA | EFFORT_LOW, .given = EFFORT_NONE},
    {.word = "think", .bit = EFFORT_UNSAID, .given = EFFORT_NONE},
    {.word = "think", .bit = EFFORT_UNSAID, .given = EFFORT_LOW},
    {.word = "max_completion_tokens", .bit = OLD_TOKEN_LIMIT},
    {.word = "max_tokens", .bit = OLD_TOKEN_LIMIT},
    {.word = "max_completion_tokens", .bit = NEW_TOKEN_LIMIT, .given = OLD_TOKEN_LIMIT},
    {.word = "temperature", .bit = NOT_COLD, .given = COLD},
    {.word = "parallel_tool_calls", .bit = NO_PARALLEL_FLAG},
    {.word = "response_format", .bit = NO_SCHEMA, .given = SCHEMA},
    {.word = "json_schema", .bit = NO_SCHEMA, .given = SCHEMA},
    {.word = "tool-call-parser", .bit = SCHEMA}, /* vLLM, started without support for tools */
    {.word = "tool_choice", .bit = NO_TOOL_CHOICE},
    {.word = "tool choice", .bit = NO_TOOL_CHOICE},
    {.word = "tool", .bit = SCHEMA},
    {.word = "function", .bit = SCHEMA},
    {0},
};

/* Azure's older paths take a key in a header of their own, and as Bearer only Entra's tokens, which are JWTs.
 */
static void add_headers(GPtrArray *headers, const char *base_url, const char *key) {
    if (!key)
        return;
    bool azure_key = strstr(base_url, "/openai/deployments/") && !g_str_has_prefix(key, "eyJ");
    g_ptr_array_add(headers, g_strconcat(azure_key ? "api-key: " : "Authorization: Bearer ", key, NULL));
}

static unsigned adjust_to_url(const char *base_url) {
    g_autoptr(GUri) uri = url_parse(base_url);
    if (!uri)
        return 0;
    /* Gemini's larger models cannot stop thinking, and take their time unless asked to be brief. */
    if (g_str_equal(g_uri_get_host(uri), "generativelanguage.googleapis.com"))
        return EFFORT_LOW;
    return g_uri_get_port(uri) == OLLAMA_PORT ? LIKE_OLLAMA : 0;
}

static json_object *first_choice(json_object *body) {
    json_object *choices = json_member(body, "choices", json_type_array);
    return choices ? json_object_array_get_idx(choices, 0) : NULL;
}

/* Prose where a call was required means that the server pays no heed to that. */
static unsigned adjust_to_reply(json_object *body, bool has_answer) {
    json_object *message = json_member(first_choice(body), "message", json_type_object);
    json_object *calls = json_member(message, "tool_calls", json_type_array);
    bool prose = !has_answer && json_string(message, "content") &&
                 !(calls && json_object_array_length(calls)) &&
                 g_strcmp0(json_string(first_choice(body), "finish_reason"), "stop") == 0;
    return prose || g_strcmp0(json_string(body, "system_fingerprint"), "fp_ollama") == 0 ? LIKE_OLLAMA : 0;
}

static void write_schema(GString *out, const char *key, const char *schema_key, const LlmCall *call) {
    write_string(out, "type", key);
    write_object(out, key);
    write_string(out, "name", call->tool);
    write_string(out, "description", call->description);
    write_span(out, schema_key, span_of(call->schema));
    write_object_end(out);
}

static void write_tools(GString *out, const LlmCall *call, unsigned adjusted) {
    write_array(out, "tools");
    write_object(out, NULL);
    write_schema(out, "function", "parameters", call);
    write_object_end(out);
    write_array_end(out);
    /* With one tool this is the same as naming it, which llama.cpp would silently read as "auto". */
    if (!(adjusted & NO_TOOL_CHOICE))
        write_string(out, "tool_choice", "required");
    if (!(adjusted & NO_PARALLEL_FLAG))
        write_bool(out, "parallel_tool_calls", false);
}

static void write_request(GString *out, const char *model, const LlmCall *call, unsigned adjusted) {
    bool old_limit = adjusted & OLD_TOKEN_LIMIT && !(adjusted & NEW_TOKEN_LIMIT);
    write_object(out, NULL);
    write_string(out, "model", model);
    write_int(out, old_limit ? "max_tokens" : "max_completion_tokens", LLM_MAX_OUTPUT_TOKENS);
    if (adjusted & (EFFORT_NONE | EFFORT_LOW) && !(adjusted & EFFORT_UNSAID))
        write_string(out, "reasoning_effort", adjusted & EFFORT_LOW ? "low" : "none");
    if (adjusted & COLD && !(adjusted & NOT_COLD))
        write_int(out, "temperature", 0);
    write_array(out, "messages");
    llm_write_message(out, "system", call->system);
    llm_write_message(out, "user", call->user);
    write_array_end(out);
    if (adjusted & SCHEMA && !(adjusted & NO_SCHEMA)) {
        /* Not `strict`, which allows no optional member. The answer is checked in any case. */
        write_object(out, "response_format");
        write_schema(out, "json_schema", "schema", call);
        write_object_end(out);
    } else {
        write_tools(out, call, adjusted);
    }
    write_object_end(out);
}

static LlmReply read_reply(json_object *body, const char *tool) {
    json_object *choice = first_choice(body);
    json_object *message = json_member(choice, "message", json_type_object);
    LlmReply reply = {.text = json_string(message, "content")};
    const char *reason = json_string(choice, "finish_reason");
    if (reason && (g_str_equal(reason, "length") || g_str_equal(reason, "content_filter")))
        reply.stopped = reason;
    json_object *calls = json_member(message, "tool_calls", json_type_array);
    reply.calls = calls ? json_object_array_length(calls) : 0;
    if (reply.calls > 0) {
        json_object *function =
            json_member(json_object_array_get_idx(calls, 0), "function", json_type_object);
        if (g_strcmp0(json_string(function, "name"), tool) == 0)
            reply.arguments = json_object_object_get(function, "arguments");
    }
    return reply;
}

const LlmApi llm_openai = {
    .path = "chat/completions",
    .add_headers = add_headers,
    .adjustments = adjustments,
    .adjust_to_url = adjust_to_url,
    .adjust_to_reply = adjust_to_reply,
    .write_request = write_request,
    .read_reply = read_reply,
};
