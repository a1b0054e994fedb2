#include "mcp/tools/meta_tools.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/result_compat.h"
#include "mcp/tools/arguments.h"
#include "mcp/tools/auditing.h"
#include "mcp/tools/exposed.h"
#include "mcp/tools/tracing.h"
#include "mcp/wait_ready.h"
#include "service/search.h"

#define MAX_NAMED_SERVERS 60
#define MAX_INSTRUCTION_CHARS 1900 /* before the count of the servers that are left out */
#define MAX_QUOTED_CHARS 100

char *meta_tools_instructions(const Scope *scope) {
    GString *text = g_string_new(
        "Switchboard gives you the tools of many servers, but does not list them. Whenever a request may "
        "need an outside system or its data, call find_tools first, with the request and the steps you "
        "expect, and never say that you lack a tool without searching. Then run a tool or an alternative "
        "that it returns: invoke_read for one marked read_only, invoke for any other. Set a flag that it "
        "needs only if the user's request calls for that. If it asks a question, put that to the user. To "
        "list a server's tools and instructions, search for its name. When a result may be long (a log, a "
        "file, many rows) or is only to be passed on, call with keep: true. You get an outline and a handle, "
        "to search or total it with query_result, or to give it to another tool as {\"$result\": handle}.\n");
    if (exposes_any(scope->catalog->config))
        g_string_append(
            text, "A tool that is listed as server__tool needs no search: call it by that name, or through "
                  "invoke for keep or $result.\n");
    g_string_append(text, scope->count ? "Connected servers: " : "No servers are connected yet");
    size_t named = 0;
    for (; named < MIN(scope->count, MAX_NAMED_SERVERS) && text->len < MAX_INSTRUCTION_CHARS; named++)
        g_string_append_printf(text, "%s%s", named ? ", " : "", scope->servers[named]->spec->id);
    if (named < scope->count)
        g_string_append_printf(text, " and %zu more", scope->count - named);
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

static void write_text_result(GString *out, const char *text) {
    write_array(out, "content");
    write_object(out, NULL);
    write_string(out, "type", "text");
    write_string(out, "text", text);
    write_object_end(out);
    write_array_end(out);
}

static bool read_query(Span arguments, Query *query, char **request, GStrv *steps, GStrv *exclude,
                       GError **error) {
    if (!arguments_text(arguments, "request", request, error) ||
        !arguments_list(arguments, "steps", steps, error) ||
        !arguments_list(arguments, "exclude", exclude, error))
        return false;
    query->request = *request ? *request : "";
    query->steps = *steps;
    query->exclude = *exclude;
    return true;
}

static void search(HostRequest *request, bool widen, GString *out) {
    g_autofree char *text = NULL;
    g_auto(GStrv) steps = NULL;
    g_auto(GStrv) exclude = NULL;
    g_autoptr(GError) error = NULL;
    Query query = {.widen = widen, .cancel = &request->cancel};
    bool valid = read_query(request_param(request, "arguments"), &query, &text, &steps, &exclude, &error);
    g_autoptr(Scope) scope = valid ? wait_ready_scope(request) : NULL;
    g_auto(Trace) trace = tracing_context(request);
    CallContext context = {request->peer.identity->token_id, request->peer.conversation};
    g_autoptr(Answer) answer =
        valid ? search_run(request->service, scope, &query, context, trace.context, &error) : NULL;
    Scope *newer = answer && answer->outcome != OUTCOME_FOUND ? wait_ready_changed(request, scope) : NULL;
    if (newer) {
        answer_free(answer);
        scope_free(scope);
        scope = newer;
        answer = search_run(request->service, scope, &query, context, trace.context, &error);
    }
    if (answer) {
        g_autofree char *prose = answer_text(answer);
        g_autofree char *json = answer_json(answer);
        write_text_result(out, prose);
        write_span(out, "structuredContent", span_of(json));
    } else {
        write_text_result(out, error->message);
        write_bool(out, "isError", true);
    }
    request_stamp(request, out);
}

static void call_tool(HostRequest *request, bool read_only, const DirectCall *direct, GString *out) {
    enum { ARGUMENTS, RESPONSES, STATE, FIELDS };
    Span field[FIELDS];
    span_pick(request->message->params, NAMES("arguments", "inputResponses", "requestState"), field);
    g_auto(Trace) trace = tracing_context(request);
    ToolCall call = {.identity = request->peer.identity,
                     .arguments = field[ARGUMENTS],
                     .read_only = read_only,
                     .direct = direct,
                     .session = request->peer.conversation,
                     .meta = trace.meta,
                     .input_responses = field[RESPONSES],
                     .request_state = field[STATE],
                     .cancel = &request->cancel,
                     .host = request_link(request),
                     .trace = &trace,
                     .budget = request->memory.budget};
    g_auto(ToolResult) result = invoke_run(request->service, &call);
    result_compat_write(out, RESULT_OF_TOOL, result.json, request->revision);
}

static void invoke(HostRequest *request, bool read_only, GString *out) {
    call_tool(request, read_only, NULL, out);
}

/* False if nothing is exposed under that name. */
static bool call_exposed(HostRequest *request, const char *name, GString *out) {
    g_autoptr(Scope) scope = service_scope(request->service, &request->peer.identity->caller);
    bool apps = request->peer.session.draws_apps;
    bool by_app = false;
    g_autofree char *tool_id = exposed_resolve(scope, apps, name, &by_app);
    if (!tool_id && exposed_is_pending(scope)) {
        g_autoptr(Scope) later = wait_ready_exposed(request);
        tool_id = exposed_resolve(later, apps, name, &by_app);
    }
    if (tool_id)
        call_tool(request, false, &(DirectCall){tool_id, by_app}, out);
    return tool_id;
}

#define PII "\"allow_pii\":{\"type\":\"boolean\"}"
#define FLAGS "\"allow_destructive\":{\"type\":\"boolean\"}," PII
#define STRINGS "\"type\":\"array\",\"items\":{\"type\":\"string\"}"
/* Google's SDK throws on `additionalProperties: true`, and turns an open object into one that can hold
 * nothing. The string is the way out for its models. */
#define ARGS "\"anyOf\":[{\"type\":\"object\",\"additionalProperties\":{}},{\"type\":\"string\"}]"
#define TARGET                                                                                           \
    "\"tool_id\":{\"type\":\"string\"},\"args\":{" ARGS ",\"description\":\"An object, or its JSON.\"}," \
    "\"keep\":{\"type\":\"boolean\"},"
#define SCHEMA(properties, required) \
    "{\"type\":\"object\",\"properties\":{" properties "},\"required\":[" required "]}"
#define STEPS_MEANING                                                                                        \
    "The tool calls you expect, in order, one short English phrase each, worded like a tool's description: " \
    "the service if you can tell, the action, the kind of object. No ids, names or message text. Example: "  \
    "[\\\"jira: search issues by text\\\", \\\"zoom: schedule a meeting\\\"]. Empty if you cannot tell "     \
    "what is wanted."

/* A host pays for these in every prompt, so all four stay under 3,000 characters. */
static const struct {
    const char *name, *description, *schema, *annotations;
    void (*call)(HostRequest *request, bool variant, GString *out);
    bool variant;
} tools[] = {
    {"find_tools",
     "Find the connected servers' tools for a request. Call it first. It returns those that fit, in "
     "order of use, and brief alternatives that you may need instead or before; both can be invoked at "
     "once. A server's name alone lists its tools.",
     SCHEMA("\"request\":{\"type\":\"string\",\"description\":\"What the user wants, in their words.\"},"
            "\"steps\":{" STRINGS ",\"description\":\"" STEPS_MEANING "\"}",
            "\"request\",\"steps\""),
     "{\"readOnlyHint\":true,\"openWorldHint\":false}", search, false},
    {"find_more_tools", "Search more widely, when find_tools gave nothing that fits.",
     SCHEMA("\"request\":{\"type\":\"string\"},\"steps\":{" STRINGS "},\"exclude\":{" STRINGS
            ",\"description\":\"Tool ids already seen.\"}",
            "\"request\",\"steps\""),
     "{\"readOnlyHint\":true,\"openWorldHint\":false}", search, true},
    {"invoke",
     "Call a tool that a search returned. If it needs allow_destructive (it deletes, overwrites or runs "
     "code) or allow_pii (personal data), set that only if the user wants it. Set keep if the result may be "
     "long or is to be passed on: you get a handle. In args, {\"$result\": handle} stands for its text.",
     SCHEMA(TARGET FLAGS, "\"tool_id\""), "{\"readOnlyHint\":false,\"destructiveHint\":true}", invoke, false},
    {"invoke_read",
     "As invoke, for tools marked read_only. It refuses any other, so prefer it for look-ups. tool_id "
     "query_result searches a kept result: args {handle, grep or sql}.",
     SCHEMA(TARGET PII, "\"tool_id\""), "{\"readOnlyHint\":true}", invoke, true},
};

bool meta_tools_has(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++)
        if (g_str_equal(name, tools[i].name))
            return true;
    return false;
}

/* Claude Code would hide even these behind a search of its own, which costs a turn. */
#define ALWAYS_LOAD "\"anthropic/alwaysLoad\":true"
/* A host keeps an app to its own server's tools, and these would take it to every server's. */
#define NOT_FOR_APPS "\"ui\":{\"visibility\":[\"model\"]}"

static void write_meta_tools(const HostRequest *request, bool exposing, GString *out) {
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        write_object(out, NULL);
        write_string(out, "name", tools[i].name);
        write_string(out, "description", tools[i].description);
        write_span(out, "inputSchema", span_of(tools[i].schema));
        if (request->revision >= REVISION_2025_03_26)
            write_span(out, "annotations", span_of(tools[i].annotations));
        if (request->revision >= REVISION_2025_06_18)
            write_span(out, "_meta",
                       span_of(request->peer.session.draws_apps && exposing ? "{" ALWAYS_LOAD "," NOT_FOR_APPS
                                                                              "}"
                                                                            : "{" ALWAYS_LOAD "}"));
        write_object_end(out);
    }
}

bool meta_tools_list(HostRequest *request, GString *out) {
    write_array(out, "tools");
    write_meta_tools(request, false, out);
    write_array_end(out);
    return true;
}

bool meta_tools_list_with_exposed(HostRequest *request, GString *out) {
    g_autoptr(Scope) scope = wait_ready_exposed(request);
    write_array(out, "tools");
    write_meta_tools(request, exposes_any(scope->catalog->config), out);
    exposed_write(scope, request->peer.session.draws_apps, request->revision, out);
    write_array_end(out);
    return true;
}

bool meta_tools_call(HostRequest *request, GString *out) {
    Span name = request_param(request, "name");
    SpanType arguments = span_type(request_param(request, "arguments"));
    if (span_type(name) != SPAN_STRING || (arguments > SPAN_NULL && arguments != SPAN_OBJECT))
        return request_fail(request, RPC_INVALID_PARAMS,
                            "tools/call takes a `name` and an `arguments` object");
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++) {
        if (span_is_string(name, tools[i].name)) {
            tools[i].call(request, tools[i].variant, out);
            return true;
        }
    }
    g_autofree char *text = span_string(name);
    if (call_exposed(request, text, out))
        return true;
    auditing_unknown_name(request->service, request->peer.identity, text);
    g_autofree char *brief = text_cut(text, MAX_QUOTED_CHARS);
    return request_fail(request, RPC_INVALID_PARAMS,
                        "Unknown tool: %s. Search with find_tools, then pass the tool_id to invoke.", brief);
}
