/* `switchboard route` */
#include "service/route.h"
#include "auth/identity.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "cli/caller_options.h"
#include "cli/command.h"
#include "frontdoor/explain.h"

#include <stdio.h>

/* Routing only reads what discovery has stored, so the service is never started, and no backend with it. */
static void load_sources(Service *service, const Caller *caller) {
    g_autoptr(Scope) scope = service_scope(service, caller);
    const Presets *table = &scope->catalog->config->presets;
    g_auto(Menu) menu = {0};
    menu_init(&menu, table, caller->user);
    g_autoptr(Provider) provider = provider_tiered_new();
    g_autoptr(GArray) entries = table->sources ? provider_list(provider, scope->catalog, caller, NULL) : NULL;
    menu_list_sources(&menu, entries);
    /* Stored vectors are kept by encoder, so a listing loaded before it has none. */
    if (menu.reachable_count && table->automatic && !models_downloading(service->models))
        models_wait(service->models, deadline_in(ENCODER_LOAD_SECONDS));
    for (size_t i = 0; i < menu.reachable_count; i++)
        ingest_load(service->ingest, scope_server(scope, menu.sources[i].server)->spec);
}

static void print_text(const RouteDecision *decision, bool explain) {
    printf("%s: %s (via %s)\n", decision->preset->name, decision->reason, via_name(decision->via));
    for (size_t i = 0; i < decision->menu.source_count; i++)
        printf("  %s → %s\n", decision->menu.sources[i].server, decision->menu.sources[i].receiver->name);
    if (decision->via != VIA_DIRECTIVE)
        puts(DOOR_FOOTER);
    if (explain) {
        g_autofree char *text = route_explanation_text(decision);
        printf("\n%s", text);
    }
}

static void print_json(const RouteDecision *decision, bool explain) {
    g_autofree char *answer = route_decision_json(decision, NULL);
    g_autoptr(GString) out = g_string_new("{");
    write_members(out, span_of(answer), NULL);
    if (explain)
        route_explanation_write(out, "explanation", decision);
    write_object_end(out);
    puts(out->str);
}

static bool run_route(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    g_auto(GStrv) earlier = NULL;
    gboolean explain = FALSE;
    const GOptionEntry options[] = {
        {"user", 0, 0, G_OPTION_ARG_STRING, &who.user, "Who is asking (required)", "USER"},
        {"channel", 0, 0, G_OPTION_ARG_STRING, &who.channel, "Where they are asking", "CHANNEL"},
        {"earlier", 0, 0, G_OPTION_ARG_STRING_ARRAY, &earlier,
         "A directive from earlier in the conversation; may be repeated", "DIRECTIVE"},
        {"explain", 0, 0, G_OPTION_ARG_NONE, &explain, "Show how each preset and source scored, and on what",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 1, ANY_NUMBER, error))
        return false;
    g_autofree char *words = g_strjoinv(" ", invocation->args);
    g_autofree char *request = g_utf8_make_valid(words, -1);
    Caller caller = identity_local(who.user, who.channel).caller;
    if (!caller.user)
        return fail(error, SB_ERROR_USAGE, "say who is asking, with --user");
    if (text_is_blank(request))
        return fail(error, SB_ERROR_USAGE, "the request is empty");
    g_autoptr(Service) service = invocation_service_for(invocation, &caller, error);
    if (!service)
        return false;

    load_sources(service, &caller);
    RouteRequest route = {request, caller.user, caller.channel, earlier, .patient = true};
    g_autoptr(RouteDecision) decision = route_decide(service, &route, NULL, NULL, error);
    if (decision)
        (invocation->json ? print_json : print_text)(decision, explain);
    return decision;
}

const Command route_commands[] = {
    {"route", "--user USER REQUEST", "Name the agent preset that should run a request", run_route, true},
    {0},
};
