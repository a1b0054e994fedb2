/* `switchboard find` */
#include "auth/identity.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "cli/caller_options.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "service/search.h"

#include <stdio.h>

#define WAIT_SECONDS 15 /* a server that takes longer is most likely downloading itself */
#define MAX_WAIT_SECONDS 86400

static void print_json(const Answer *answer) {
    g_autofree char *json = answer_json(answer);
    g_autoptr(GString) out = g_string_new("{");
    write_members(out, span_of(json), NULL);
    write_span(out, "explanation", span_of(answer->explanation));
    write_object_end(out);
    puts(out->str);
}

static void print_text(const Answer *answer) {
    g_autofree char *text = answer_text(answer);
    terminal_print(text);
    if (!answer->explanation)
        return;
    g_autofree char *explanation = answer_explanation_text(answer);
    putchar('\n');
    terminal_print(explanation);
}

static bool run_find(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    g_auto(GStrv) steps = NULL;
    g_auto(GStrv) exclude = NULL;
    gboolean explain = FALSE;
    gboolean more = FALSE;
    double wait = WAIT_SECONDS;
    const GOptionEntry options[] = {
        {"step", 0, 0, G_OPTION_ARG_STRING_ARRAY, &steps,
         "A tool call that the request needs; repeat it, in order", "PHRASE"},
        {"explain", 0, 0, G_OPTION_ARG_NONE, &explain, "Show each stage's candidates and scores", NULL},
        {"more", 0, 0, G_OPTION_ARG_NONE, &more, "Search more widely, as find_more_tools does", NULL},
        {"exclude", 0, 0, G_OPTION_ARG_STRING_ARRAY, &exclude, "Leave this tool out; may be repeated",
         "TOOL_ID"},
        {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &wait,
         "How long to wait for a starting server if others have tools that fit (" G_STRINGIFY(
             WAIT_SECONDS) ")",
         "SECONDS"},
        CALLER_OPTION_ENTRIES(who),
        FLAG_OPTION_ENTRIES(who),
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 1, ANY_NUMBER, error))
        return false;
    g_autofree char *request = g_strjoinv(" ", invocation->args);
    if (text_is_blank(request) && !steps)
        return fail(error, SB_ERROR_USAGE, "the request is empty");
    Caller caller = identity_local(who.user, who.channel).caller;
    g_autoptr(Service) service = invocation_service_for(invocation, &caller, error);
    if (!service)
        return false;
    Query query = {request,           steps, exclude, {who.allow_destructive, who.allow_pii}, .widen = more,
                   .explain = explain};
    invocation_await_index(service, &caller, &query, CLAMP(wait, 0, MAX_WAIT_SECONDS));
    ingest_analyse_readonly(service->ingest);
    learning_await(service->learning);

    g_autoptr(Scope) scope = service_scope(service, &caller);
    g_autoptr(Answer) answer = search_run(service, scope, &query, (CallContext){0}, (TraceContext){0}, error);
    if (answer)
        (invocation->json ? print_json : print_text)(answer);
    return answer;
}

const Command find_commands[] = {
    {"find", "REQUEST", "Show what find_tools would answer", run_find, true},
    {0},
};
