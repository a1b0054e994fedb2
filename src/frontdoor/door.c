#include "frontdoor/door.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "frontdoor/choice.h"
#include "frontdoor/classifier.h"
#include "frontdoor/directive.h"
#include "frontdoor/llm_choice.h"

#include <string.h>

struct Door {
    Models *models;
    Provider *provider;
    LlmCache *clients;
    Classifier *classifier;
};

Door *door_new(Models *models, Provider *provider) {
    Door *self = g_new(Door, 1);
    *self = (Door){models, provider, llm_cache_new(), classifier_new()};
    return self;
}

void door_free(Door *self) {
    g_clear_pointer(&self->provider, provider_free);
    llm_cache_free(self->clients);
    classifier_free(self->classifier);
    g_free(self);
}

static bool check_request(const RouteRequest *route, GError **error) {
    if (text_is_blank(route->user))
        return fail(error, SB_ERROR_INVALID, "`user` is missing");
    if (text_is_blank(route->request))
        return fail(error, SB_ERROR_INVALID, "`request` is empty");
    /* Both travel in the run token, which has to fit in a header. */
    if (strlen(route->user) > MAX_CALLER_NAME_BYTES ||
        (route->channel && strlen(route->channel) > MAX_CALLER_NAME_BYTES))
        return fail(error, SB_ERROR_INVALID, "`user` and `channel` may each have at most %d bytes",
                    MAX_CALLER_NAME_BYTES);
    return true;
}

static void list_sources(const Door *self, const RouteRequest *route, RouteDecision *decision) {
    if (!self->provider || !decision->menu.table->sources)
        return;
    g_autoptr(GError) error = NULL;
    Caller caller = {route->user, route->channel, .groups = route->groups};
    g_autoptr(GArray) entries = provider_list(self->provider, decision->catalog, &caller, &error);
    if (!entries)
        log_warn("routing with no sources, since the catalog cannot be read: %s", error->message);
    menu_list_sources(&decision->menu, entries);
}

/* A reason may be an LLM's words, and clients display it. */
static void settle(RouteDecision *decision, const Preset *preset, Via via, const char *reason) {
    g_autofree char *printable = text_printable(reason);
    decision->preset = preset;
    decision->via = via;
    decision->reason = text_flatten(printable, MAX_REASON_CHARS);
}

static bool ask_llm(Door *self, const RouteRequest *route, RouteDecision *decision) {
    g_autoptr(GError) error = NULL;
    g_autofree char *reason = NULL;
    const Preset *preset = llm_choose_preset(self->clients, &decision->catalog->config->llm, &decision->menu,
                                             route, &reason, &error);
    if (preset)
        settle(decision, preset, VIA_LLM, reason);
    else
        log_warn("routing without the LLM: %s", error->message);
    decision->degraded = !preset;
    return preset != NULL;
}

static const ModelSet *await_models(Door *self, const RouteRequest *route, GError **error) {
    Deadline deadline = route->patient
                            ? NO_DEADLINE
                            : deadline_in(models_downloading(self->models) ? 0 : ENCODER_LOAD_SECONDS);
    const ModelSet *models = models_wait(self->models, deadline);
    if (!models) {
        g_autofree char *cause = NULL;
        models_state(self->models, &cause);
        fail(error, SB_ERROR_UNAVAILABLE, "%s", cause ? cause : "the encoder is still loading");
    }
    return models;
}

static void classify(Door *self, const RouteRequest *route, RouteDecision *decision) {
    g_autoptr(GError) error = NULL;
    const ModelSet *models = await_models(self, route, &error);
    bool llm_failed = decision->degraded;
    g_autoptr(Scope) scope =
        scope_new(decision->catalog, &(Caller){route->user, route->channel, .groups = route->groups});
    if (models)
        decision->scores =
            classifier_score(self->classifier, models, &decision->menu, scope, route->request, &error);
    Choice choice = {0};
    if (decision->scores) {
        choice = choice_make(&decision->menu, decision->scores);
    } else {
        log_warn("routing without the local classifier: %s", error->message);
        decision->degraded = true;
    }
    g_autofree char *reason = choice.preset ? choice_reason(&choice, &decision->menu)
                                            : g_strconcat(llm_failed ? "the LLM failed and " : "",
                                                          error ? "the local classifier is unavailable"
                                                                : "no offered preset fits the request",
                                                          ", so this is the default", NULL);
    settle(decision, choice.preset ? choice.preset : decision->menu.fallback,
           choice.preset ? VIA_LOCAL : VIA_DEFAULT, reason);
}

RouteDecision *door_decide(Door *self, const Catalog *catalog, const RouteRequest *route, GError **error) {
    const Config *config = catalog->config;
    const Preset *directed = NULL;
    if (!check_request(route, error) ||
        !directive_read(&config->presets, route->user, route->request, &directed, error))
        return NULL;
    g_autoptr(RouteDecision) decision = g_new0(RouteDecision, 1);
    decision->catalog = catalog_ref(catalog);
    menu_init(&decision->menu, &config->presets, route->user);
    if (!directed && !decision->menu.fallback) {
        fail(error, SB_ERROR_FORBIDDEN, "this user's allowlist has no routable preset");
        return NULL;
    }
    list_sources(self, route, decision);

    if (directed)
        settle(decision, directed, VIA_DIRECTIVE, "the request names this preset");
    else if (!config->presets.automatic)
        settle(decision, decision->menu.fallback, VIA_DEFAULT,
               "automatic routing is off, so this is the default");
    else if (!config->llm.configured || !ask_llm(self, route, decision))
        classify(self, route, decision);
    return g_steal_pointer(&decision);
}

void route_decision_free(RouteDecision *self) {
    g_clear_pointer(&self->scores, scores_free);
    menu_clear(&self->menu);
    catalog_unref(self->catalog);
    g_free(self->reason);
    g_free(self);
}

const char *via_name(Via via) {
    static const char *const names[] = {"directive", "llm", "local", "default"};
    return names[via];
}

char *route_decision_json(const RouteDecision *self, const char *run_token) {
    GString *out = g_string_new("{");
    write_string(out, "preset", self->preset->name);
    write_string(out, "reason", self->reason);
    write_array(out, "sources");
    for (size_t i = 0; i < self->menu.source_count; i++) {
        write_object(out, NULL);
        write_string(out, "server", self->menu.sources[i].server);
        write_string(out, "preset", self->menu.sources[i].receiver->name);
        write_object_end(out);
    }
    write_array_end(out);
    write_string(out, "via", via_name(self->via));
    write_string(out, "footer", self->via == VIA_DIRECTIVE ? NULL : DOOR_FOOTER);
    write_string(out, "run_token", run_token);
    write_object_end(out);
    return g_string_free(out, FALSE);
}
