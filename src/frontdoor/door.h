/* door.h: the front door, which names the agent preset that should run a request.
 *
 * Ownership: a Door borrows its Models. A RouteDecision holds the snapshot that it was made from.
 * Threads:   any number decide at once. */
#pragma once
#include "base/cancel.h"
#include "encoder/loader.h"
#include "frontdoor/scores.h"

#define DOOR_FOOTER "To use another preset, resend with agent:<preset>"
#define ENCODER_LOAD_SECONDS 5 /* the wait for one that is on disk, just after a start */

enum { MAX_REASON_CHARS = 120, MAX_CALLER_NAME_BYTES = 256 };

typedef struct Door Door;

/* All of its text is UTF-8. */
typedef struct {
    const char *request, *user;
    const char *channel;             /* or NULL */
    char *const *earlier_directives; /* or NULL */
    Cancel *cancel;                  /* or NULL */
    bool patient;                    /* wait for the encoder, even through a download */
    const char *groups;              /* the user's, as in Caller */
} RouteRequest;

typedef enum { VIA_DIRECTIVE, VIA_LLM, VIA_LOCAL, VIA_DEFAULT } Via;

typedef struct {
    const Preset *preset;
    char *reason;
    Via via;
    bool degraded; /* the LLM or the classifier was asked, and failed */
    Menu menu;
    Scores *scores; /* NULL unless the local classifier answered */
    Catalog *catalog;
} RouteDecision;

/* Takes `provider`. With NULL, the source list is absent. */
Door *door_new(Models *models, Provider *provider);
void door_free(Door *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Door, door_free)

/* Every decision is made here, under the config of `catalog`. SB_ERROR_INVALID for a missing user, an empty
 * request or an unknown directive; SB_ERROR_FORBIDDEN for a forbidden one, or a caller who is offered
 * nothing. Trouble with a model or the provider is logged, and is never an error. */
RouteDecision *door_decide(Door *self, const Catalog *catalog, const RouteRequest *route, GError **error);
void route_decision_free(RouteDecision *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RouteDecision, route_decision_free)

const char *via_name(Via via);
/* The answer, for g_free(). `run_token` may be NULL. */
char *route_decision_json(const RouteDecision *self, const char *run_token);
