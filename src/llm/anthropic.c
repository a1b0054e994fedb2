#include "base/json/writer.h"
#include "llm/api.h"

enum { UNFORCED = 1, NO_STRICT = 2, NO_EFFORT = 4 };

static const LlmAdjustment adjustments[] = {
    {.word = "tool_choice", .bit = UNFORCED},
    {.word = "strict", .bit = NO_STRICT},
    {.word = "output_config", .bit = NO_EFFORT},
    {.word = "effort", .bit = NO_EFFORT},
    {0},
};

/* The API documents the first, and its own SDK has moved to the second, which gateways will follow. */
static void add_headers(GPtrArray *headers, const char *base_url G_GNUC_UNUSED, const char *key) {
    g_ptr_array_add(headers, g_strdup("anthropic-version: 2026-10-21"));
    if (!key)
        return;
    g_ptr_array_add(headers, g_strconcat("x-api-key: ", key, NULL));
    g_ptr_array_add(headers, g_strconcat("Authorization: Bearer ", key, NULL));
}

/* The cache mark covers the tools too, which come before the system text. */
static void write_system(GString *out, const char *text) {
    write_array(out, "system");
    write_object(out, NULL);
    write_string(out, "type", "text");
    write_string(out, "text", text);
    write_span(out, "cache_control", span_of("{\"type\":\"ephemeral\"}"));
    write_object_end(out);
    write_array_end(out);
}

/* Models that refuse a forced call are those that always think. They get a strict schema in its place, and a
 * low effort to keep them quick. */
static void write_request(GString *out, const char *model, const LlmCall *call, unsigned adjusted) {
    bool forced = !(adjusted & UNFORCED);
    write_object(out, NULL);
    write_string(out, "model", model);
    write_int(out, "max_tokens", LLM_MAX_OUTPUT_TOKENS);
    write_system(out, call->system);
    write_array(out, "messages");
    llm_write_message(out, "user", call->user);
    write_array_end(out);

    write_array(out, "tools");
    write_object(out, NULL);
    write_string(out, "name", call->tool);
    write_string(out, "description", call->description);
    write_span(out, "input_schema", span_of(call->schema));
    if (!forced && !(adjusted & NO_STRICT))
        write_bool(out, "strict", true);
    write_object_end(out);
    write_array_end(out);

    write_object(out, "tool_choice");
    write_string(out, "type", forced ? "tool" : "auto");
    write_string(out, "name", forced ? call->tool : NULL);
    write_object_end(out);
    if (!forced && !(adjusted & NO_EFFORT))
        write_span(out, "output_config", span_of("{\"effort\":\"low\"}"));
    write_object_end(out);
}

static LlmReply read_reply(json_object *body, const char *tool) {
    static const char *const unusable[] = {"max_tokens", "refusal", "schema_enforcement_failed",
                                           "model_context_window_exceeded", NULL};
    LlmReply reply = {0};
    const char *reason = json_string(body, "stop_reason");
    if (reason && g_strv_contains(unusable, reason))
        reply.stopped = reason;
    json_object *blocks = json_member(body, "content", json_type_array);
    for (size_t i = 0; blocks && i < json_object_array_length(blocks); i++) {
        json_object *block = json_object_array_get_idx(blocks, i);
        const char *type = json_string(block, "type");
        bool is_call = g_strcmp0(type, "tool_use") == 0;
        reply.calls += is_call;
        if (is_call && g_strcmp0(json_string(block, "name"), tool) == 0)
            reply.arguments = json_object_object_get(block, "input");
        else if (g_strcmp0(type, "text") == 0)
            reply.text = json_string(block, "text");
    }
    return reply;
}

const LlmApi llm_anthropic = {
    .path = "messages",
    .add_headers = add_headers,
    .adjustments = adjustments,
    .write_request = write_request,
    .read_reply = read_reply,
};
