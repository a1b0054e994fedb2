/* `switchboard invoke` */
#include "mcp/tools/invoke.h"
#include "base/bounds.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/caller_options.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "ingest/health.h"
#include "mcp/results/results.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void show_progress(Span params, G_GNUC_UNUSED void *data) {
    g_autofree char *message = span_string(span_get(params, "message"));
    Span total = span_get(params, "total");
    g_autofree char *whole = total.data ? g_strdup_printf(" of %g", span_number(total, 0)) : g_strdup("");
    log_info("progress %g%s %s", span_number(span_get(params, "progress"), 0), whole, message ? message : "");
}

/* A terminal can answer yes or no, which is all that the `ask` gate wants. */
static Message *ask_person(G_GNUC_UNUSED const char *method, Span params, G_GNUC_UNUSED Deadline deadline,
                           G_GNUC_UNUSED void *data, GError **error) {
    SpanIter fields = span_iter(span_get(span_get(params, "requestedSchema"), "properties"));
    if (span_next(&fields)) {
        fail(error, SB_ERROR_UNAVAILABLE, "the command line cannot fill in a form");
        return NULL;
    }
    g_autofree char *message = span_string(span_get(params, "message"));
    g_autofree char *printable = text_printable(message ? message : "Go on?");
    fprintf(stderr, "%s\n[y/N] ", printable);
    char line[64] = "";
    bool yes = fgets(line, sizeof line, stdin) && g_ascii_tolower(*line) == 'y';
    g_autoptr(GString) response = message_result(
        span_of("0"), span_of(yes ? "{\"action\":\"accept\",\"content\":{}}" : "{\"action\":\"decline\"}"));
    return message_new(span_of(response->str));
}

static GString *read_args(const char *given, GError **error) {
    if (g_strcmp0(given, "-") != 0)
        return g_string_new(given ? given : "{}");
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[BUFSIZ];
    for (size_t got; text->len <= MAX_MESSAGE_BYTES && (got = fread(buffer, 1, sizeof buffer, stdin));)
        g_string_append_len(text, buffer, (gssize)got);
    if (text->len <= MAX_MESSAGE_BYTES)
        return g_steal_pointer(&text);
    fail(error, SB_ERROR_LIMIT, "the arguments are larger than the limit of %d MB", MAX_MESSAGE_BYTES >> 20);
    return NULL;
}

/* The arguments that a host would give the meta-tool. */
static GString *write_arguments(char *const *words, const CallerOptions *who, bool keep, GError **error) {
    g_autoptr(GString) text = read_args(words[1], error);
    if (!text)
        return NULL;
    size_t bom = text_bom_size(text->str);
    Span args = {0};
    g_autoptr(GError) cause = NULL;
    if (!span_parse(text->str + bom, text->len - bom, &args, &cause) || span_type(args) != SPAN_OBJECT) {
        fail(error, SB_ERROR_USAGE, "the arguments must be a JSON object%s%s", cause ? ": " : "",
             cause ? cause->message : "");
        return NULL;
    }
    GString *arguments = g_string_new("{");
    write_string(arguments, "tool_id", words[0]);
    write_span(arguments, "args", args);
    write_bool(arguments, "allow_destructive", who->allow_destructive);
    write_bool(arguments, "allow_pii", who->allow_pii);
    write_bool(arguments, "keep", keep);
    write_object_end(arguments);
    return arguments;
}

static void print_value(Span value) {
    g_autoptr(GString) json = g_string_new(NULL);
    span_append(json, value);
    terminal_print(json->str);
}

/* Text as it is, and any other block as a line of JSON. Our own failures go to standard error. */
static void print_content(const ToolResult *result) {
    bool printed = false;
    for (SpanIter it = span_iter(span_get(result->json, "content")); span_next(&it); printed = true) {
        g_autofree char *text = span_string(span_get(it.value, "text"));
        if (!text)
            print_value(it.value);
        else if (result->outcome > INVOKE_TOOL_ERROR)
            log_error("%s", text);
        else
            terminal_print(text);
    }
    Span structured = span_get(result->json, "structuredContent");
    if (!printed && structured.data)
        print_value(structured);
}

/* Waits for the tool's own server, or for all if it names none, since the nearest ids may be anyone's. */
static void await_server(Service *service, const Caller *caller, const char *tool_id) {
    service_start(service);
    g_autoptr(Scope) scope = service_scope(service, caller);
    const Server *server = NULL;
    scope_tool(scope, tool_id, &server);
    if (!server)
        invocation_await_index(service, caller, NULL, 0);
    else if (server->pending && !server->listing)
        log_info("indexing %s", server->spec->id);
}

/* This command ends before the background would have told the other processes how the backend fared. */
static void record_health(Service *service, const Caller *caller, const char *tool_id) {
    g_autoptr(Scope) scope = service_scope(service, caller);
    const Server *server = NULL;
    if (scope_tool(scope, tool_id, &server))
        health_record(service->ingest, server->spec, caller->user, NULL);
}

static bool run_invoke(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    gboolean read_only = FALSE;
    gboolean keep = FALSE;
    const GOptionEntry options[] = {
        {"read-only", 0, 0, G_OPTION_ARG_NONE, &read_only,
         "Refuse any tool that is not read-only, as invoke_read does", NULL},
        {"keep", 0, 0, G_OPTION_ARG_NONE, &keep,
         "Keep the result for an hour, and print its outline and handle", NULL},
        CALLER_OPTION_ENTRIES(who),
        FLAG_OPTION_ENTRIES(who),
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 1, 2, error))
        return false;
    g_autoptr(GString) arguments = write_arguments(invocation->args, &who, keep, error);
    Identity identity = identity_local(who.user, who.channel);
    g_autoptr(Service) service =
        arguments ? invocation_service_for(invocation, &identity.caller, error) : NULL;
    if (!service)
        return false;
    if (!results_has_tool(invocation->args[0]))
        await_server(service, &identity.caller, invocation->args[0]);

    ToolCall call = {&identity, span_of(arguments->str), read_only, .host.progress = show_progress};
    if (isatty(STDIN_FILENO)) {
        call.host.ask = ask_person;
        call.host.elicitation = span_of("{\"form\":{}}");
    }
    g_auto(ToolResult) result = invoke_run(service, &call);
    if (invocation->json)
        print_value(result.json);
    else
        print_content(&result);
    record_health(service, &identity.caller, invocation->args[0]);
    return result.outcome == INVOKE_OK;
}

const Command invoke_commands[] = {
    {"invoke", "TOOL_ID [JSON]", "Call one tool; `-` reads the JSON from standard input", run_invoke, true},
    {0},
};
