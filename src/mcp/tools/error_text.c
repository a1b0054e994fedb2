#include "mcp/tools/error_text.h"

#include "base/text.h"
#include "config/secrets.h"

#define MAX_CAUSE_CHARS 4000

bool call_may_have_run(const GError *error) {
    return error_is(error, SB_ERROR_BROKEN) || error_is(error, SB_ERROR_TIMEOUT) ||
           error_is(error, SB_ERROR_LIMIT) || error_is(error, SB_ERROR_CANCELLED);
}

/* Masked before it is cut, lest half of a secret be left. */
static char *quote(const Server *server, const char *cause) {
    g_autofree char *masked = secrets_mask(server->spec, cause);
    return text_cut(masked ? masked : "no cause is known", MAX_CAUSE_CHARS);
}

static char *describe_sign_in(Service *service, const Server *server, const Caller *caller,
                              const char *cause) {
    g_autofree char *quoted = quote(server, cause);
    g_autofree char *advice = backends_sign_in_advice(service->backends, server->spec, caller->user);
    return g_strdup_printf("The server '%s' needs sign-in (%s), so the call was not run. %s",
                           server->spec->id, quoted, advice);
}

static char *describe_down(const Server *server, const char *cause) {
    g_autofree char *quoted = quote(server, cause);
    return g_strdup_printf(
        "The server '%s' is down: %s. The call was not run. Calling again tries the server again; "
        "if that fails too, tell the user, whom `switchboard doctor` can help.",
        server->spec->id, quoted);
}

char *error_text_of_call(Service *service, const Server *server, const Caller *caller, const GError *error,
                         bool harmless) {
    if (error_is(error, SB_ERROR_UNAUTHORIZED))
        return describe_sign_in(service, server, caller, error->message);
    if (error_is(error, SB_ERROR_UNAVAILABLE))
        return describe_down(server, error->message);
    g_autofree char *cause = quote(server, error->message);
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

char *error_text_of_unlisted(Service *service, const Server *server, const Caller *caller) {
    const ServerSpec *spec = server->spec;
    if (spec->problem) {
        g_autofree char *cause = quote(server, spec->problem);
        return g_strdup_printf("The server '%s' cannot be used: %s. Tell the user.", spec->id, cause);
    }
    if (server->pending)
        return g_strdup_printf(
            "The server '%s' is still starting, so the call was not run. Call again shortly.", spec->id);
    g_auto(BackendHealth) health = backends_health(service->backends, spec, caller->user);
    return health.state == BACKEND_SIGN_IN
               ? describe_sign_in(service, server, caller, health.error ? health.error : "there is none yet")
               : describe_down(server, health.error);
}
