/* consent.h: the `ask` gate, and the rounds of a modern call.
 *
 * A legacy host is asked while the call stays open. A modern one is given the question and a `requestState`,
 * and repeats the call. That state is signed and bound to the caller, the tool and its arguments; it expires;
 * and where it stands for consent it can be used once, on any replica. A backend's own state travels inside.
 */
#pragma once
#include "mcp/tools/invoke.h"

typedef struct {
    /* Set by the caller. */
    Store *store;
    const ToolCall *call;
    const Tool *tool;
    Span args;
    /* Set by consent_resume. */
    bool granted;
    bool answered; /* by the person, in this round; consent_ask sets these two as well */
    Span backend_state, backend_responses; /* to pass on; absent in a first round */
    char *state;
} Consent;
void consent_clear(Consent *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Consent, consent_clear)

/* Reads what an earlier round left, if there was one. Fails if it is not valid, or the person said no. */
bool consent_resume(Consent *self, GError **error);
/* Puts the call to the person. A modern host cannot be waited for, so `*interim` is set to the result that
 * asks. */
bool consent_ask(Consent *self, const Traits *traits, char **interim, GError **error);
/* A backend's `input_required` result, with our state around its own. The caller frees it. */
char *consent_wrap(const Consent *self, Span result);
