/* The pages that a browser visits to sign a user in to a backend. They are plain text, since they quote what
 * other servers say. The link's ticket and OAuth's `state` stand in for a token. */
#include "server/web.h"

#include "backend/sign_in.h"
#include "base/log.h"

#include <string.h>

static void reply(WebRequest *request, int status, const char *text) {
    web_add_header(request, "Referrer-Policy", "no-referrer");
    web_reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

static void refuse(WebRequest *request, const GError *error) {
    bool stale = error_is(error, SB_ERROR_NOT_FOUND);
    if (!stale)
        log_warn("a sign-in failed: %s", error->message);
    g_autofree char *text = g_strdup_printf("Switchboard could not sign you in: %s.\n%s", error->message,
                                            stale ? "Ask your assistant again for a new link.\n" : "");
    reply(request,
          stale || error_is(error, SB_ERROR_FORBIDDEN) ? 400
          : error->domain == STORE_ERROR               ? 503
                                                       : 502,
          text);
}

static void start(WebRequest *request) {
    g_autoptr(GError) error = NULL;
    g_autofree char *url = sign_in_start(request->service->backends, request->tail, &error);
    if (!url) {
        refuse(request, error);
        return;
    }
    web_add_header(request, "Location", url);
    reply(request, 302, "");
}

static void finish(WebRequest *request) {
    OAuthReturn answer = {web_query(request, "state"), web_query(request, "code"), web_query(request, "iss"),
                          web_query(request, "error"), web_query(request, "error_description")};
    g_autoptr(GError) error = NULL;
    g_autofree char *user = NULL;
    g_autoptr(ServerSpec) spec = sign_in_finish(request->service->backends, &answer, &user, &error);
    if (!spec) {
        refuse(request, error);
        return;
    }
    ingest_refresh(request->service->ingest, spec, user);
    g_autofree char *text = g_strdup_printf("Signed in to %s%s%s. You can close this tab.\n", spec->id,
                                            user ? " for the Switchboard user " : "", user ? user : "");
    reply(request, 200, text);
}

const Route oauth_routes[] = {
    {"GET", SIGN_IN_START_PATH "*", GUARD_NONE, start},
    {"GET", SIGN_IN_RETURN_PATH, GUARD_NONE, finish},
    {0},
};
