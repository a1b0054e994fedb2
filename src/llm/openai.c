#include "base/json/writer.h"
#include "llm/api.h"

enum { OLD_TOKEN_LIMIT = 1, NO_TOOL_CHOICE = 2, NO_REASONING = 4 };

static const LlmAdjustment adjustments[] = {
    {"reasoning_effort", NO_REASONING}, /* some models take tools only with their reasoning off */
    {"max_completion_tokens", OLD_TOKEN_LIMIT},
    {"max_tokens", OLD_TOKEN_LIMIT},
    {"tool_choice", NO_TOOL_CHOICE},
    {"tool choice", NO_TOOL_CHOICE},
    {NULL, 0},
};

static void write_request(GString *out, const char *model, const LlmCall *call, unsigned adjusted) {
    write_object(out, NULL);
    write_string(out, "model", model);
    write_int(out, adjusted & OLD_TOKEN_LIMIT ? "max_tokens" : "max_completion_tokens",
              LLM_MAX_OUTPUT_TOKENS);
    if (adjusted & NO_REASONING)
        write_string(out, "reasoning_effort", "none");
    write_array(out, "messages");
    llm_write_message(out, "system", call->system);
    llm_write_message(out, "user", call->user);
    write_array_end(out);

    write_array(out, "tools");
    write_object(out, NULL);
    write_string(out, "type", "function");
    write_object(out, "function");
    write_string(out, "name", call->tool);
    write_string(out, "description", call->description);
    write_span(out, "parameters", span_of(call->schema));
    write_object_end(out);
    write_object_end(out);
    write_array_end(out);
    /* With one tool this is the same as naming it, which llama.cpp would silently read as "auto". */
    if (!(adjusted & NO_TOOL_CHOICE))
        write_string(out, "tool_choice", "required");
    write_object_end(out);
}

static LlmReply read_reply(json_object *body, const char *tool) {
    json_object *choices = json_member(body, "choices", json_type_array);
    json_object *choice = choices ? json_object_array_get_idx(choices, 0) : NULL;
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
    .key_header = "Authorization: Bearer ",
    .adjustments = adjustments,
    .write_request = write_request,
    .read_reply = read_reply,
};
