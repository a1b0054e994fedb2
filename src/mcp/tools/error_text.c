#include "mcp/tools/error_text.h"

#include "base/plain_error.h"
#include "base/text.h"
#include "config/secrets.h"
#include "service/ownership.h"

#define MAX_CAUSE_CHARS 4000
#define CONCEALED "only its operator is told why"

bool call_may_have_run(const GError *error) {
    return error_is(error, SB_ERROR_BROKEN) || error_is(error, SB_ERROR_TIMEOUT) ||
           error_is(error, SB_ERROR_LIMIT) || error_is(error, SB_ERROR_CANCELLED);
}

/* Masked before it is cut, lest half of a secret be left. */
static char *quote(const Server *server, const char *cause) {
    g_autofree char *masked = secrets_mask(server->spec, cause);
    return text_cut(masked ? masked : "no cause is known", MAX_CAUSE_CHARS);
}

static bool identity_owns(const Identity *identity, const Server *server) {
    return caller_owns(&identity->caller, identity->token_id, server->spec);
}

/* All that may be said of an error without quoting it. */
static const char *name_kind(const GError *error) {
    static const struct {
        SbError code;
        const char *text;
    } kinds[] = {
        {SB_ERROR_TIMEOUT, "it did not answer in time"},
        {SB_ERROR_CANCELLED, "cancelled"},
        {SB_ERROR_BROKEN, "no usable reply came"},
        {SB_ERROR_LIMIT, "its reply is past the limit of 64 MB, or is nested too deeply"},
        {SB_ERROR_FORBIDDEN, "it refused access"},
        {SB_ERROR_UNAUTHORIZED, "it wants one, or one with further rights"},
        {SB_ERROR_UNAVAILABLE, CONCEALED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (error_is(error, kinds[i].code))
            return kinds[i].text;
    return "it refused the request";
}

static char *describe_sign_in(Service *service, const Server *server, const Identity *identity,
                              const char *cause) {
    g_autofree char *advice = backends_sign_in_advice(service->backends, server->spec, identity->caller.user);
    return g_strdup_printf("The server '%s' needs sign-in (%s), so the call was not run. %s",
                           server->spec->id, cause, advice);
}

static char *describe_down(const Server *server, const Identity *identity, const char *cause) {
    return g_strdup_printf(
        "The server '%s' is down: %s. The call was not run. Calling again tries the server again; "
        "if that fails too, tell the user, %s.",
        server->spec->id, cause,
        identity_owns(identity, server) ? "whom `switchboard doctor` can help"
                                        : "who can ask the operator to run `switchboard doctor`");
}

char *error_text_of_call(Service *service, const Server *server, const Identity *identity,
                         const GError *error, bool harmless) {
    g_autofree char *cause = identity_owns(identity, server) || error_is_plain(error)
                                 ? quote(server, error->message)
                                 : g_strdup(name_kind(error));
    if (error_is(error, SB_ERROR_UNAUTHORIZED))
        return describe_sign_in(service, server, identity, cause);
    if (error_is(error, SB_ERROR_UNAVAILABLE))
        return describe_down(server, identity, cause);
    const char *next =
        !call_may_have_run(error) ? "It was not run."
        : !harmless ? "The outcome is unknown: it may have run, so check its effect before calling again."
        : error_is(error, SB_ERROR_LIMIT)
            ? "It changes nothing, so call again and ask for less."
            : "The outcome is unknown, but it changes nothing, so it is safe to call again.";
    return g_strdup_printf("The call to '%s' failed: %s. %s", server->spec->id, cause, next);
}

char *error_text_of_response(const Server *server, const Message *response) {
    g_autofree char *message = span_string(span_get(response->error, "message"));
    g_autoptr(GString) cause = g_string_new(message);
    Span data = message ? span_get(response->error, "data") : response->error;
    if (span_is_given(data))
        span_append(g_string_append(cause, message ? " " : ""), data);
    g_autofree char *quoted = quote(server, cause->str);
    int code = message_error_code(response);
    const char *next = code == RPC_INVALID_PARAMS ? "Check the arguments against the schema, then call again."
                       : code == RPC_MISSING_CAPABILITY
                           ? "It needs an ability that this host lacks; tell the user."
                           : "Mend what it names before calling again, or tell the user.";
    return g_strdup_printf("The server '%s' answered with error %d: %s\n%s", server->spec->id, code, quoted,
                           next);
}

char *error_text_of_unlisted(Service *service, const Server *server, const Identity *identity) {
    const ServerSpec *spec = server->spec;
    bool owns = identity_owns(identity, server);
    if (spec->problem) {
        g_autofree char *cause = owns ? quote(server, spec->problem) : g_strdup(CONCEALED);
        return g_strdup_printf("The server '%s' cannot be used: %s. Tell the user.", spec->id, cause);
    }
    if (server->pending)
        return g_strdup_printf(
            "The server '%s' is still starting, so the call was not run. Call again shortly.", spec->id);
    g_auto(BackendHealth) health = backends_health(service->backends, spec, identity->caller.user);
    bool told = owns && health.error;
    g_autofree char *cause = quote(server, health.error);
    return health.state == BACKEND_SIGN_IN
               ? describe_sign_in(service, server, identity, told ? cause : "there is none yet")
               : describe_down(server, identity, owns ? cause : CONCEALED);
}

char *error_text_mask_result(const Server *server, const Identity *identity, Span result) {
    return identity_owns(identity, server) ? NULL : secrets_mask_credentials(server->spec, result);
}
