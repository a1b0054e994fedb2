/* The pages that a browser visits to sign a user in to a backend. What other servers say is
 * escaped in them, and other clients get plain text. The link's ticket and OAuth's `state` stand in for a
 * token. */
#include "http/request.h"

#include "backend/sign_in_links.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/plain_error.h"
#include "config/secrets.h"
#include "service/ownership.h"

#include <string.h>

/* In the page itself, since a proxy may pass these paths and not the dashboard's. */
#define STYLE                                                                                             \
    ":root{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}"            \
    "body{margin:0;padding:15vh 12px;background:#f4f5f7;color:#1a2130}"                                   \
    "main{max-width:480px;margin:auto;padding:8px 24px 16px;border:1px solid #8884;border-radius:10px;"   \
    "background:#fff}h1{font-size:20px;line-height:1.3}p{white-space:pre-line}"                           \
    "button{margin-bottom:8px;padding:8px 20px;border:0;border-radius:6px;background:#2563c9;color:#fff;" \
    "font:inherit;font-weight:600;cursor:pointer}"                                                        \
    "@media(prefers-color-scheme:dark){body{background:#0f131a;color:#e4e8ef}main{background:#181e28}}"

/* Only a browser can be lured here with a person's session at the provider, also by an image or a frame. */
static bool comes_from_browser(const WebRequest *request) {
    const char *accept = web_header(request, "Accept");
    return web_header(request, "Sec-Fetch-Dest") || (accept && strstr(accept, "text/html"));
}

/* `content` is HTML. */
static void reply_page(WebRequest *request, int status, const char *content) {
    g_autofree char *page =
        g_strconcat("<!doctype html><html lang=en><meta name='viewport' content='width=device-width'>"
                    "<title>Switchboard</title><style>" STYLE "</style><main>",
                    content, "</main></html>\n", NULL);
    web_add_header(request, "Content-Security-Policy",
                   "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'");
    web_add_header(request, "Referrer-Policy", "no-referrer");
    web_add_header(request, "Cache-Control", "no-store");
    web_reply(request, status, "text/html; charset=utf-8", page, strlen(page));
}

static void reply(WebRequest *request, int status, const char *text) {
    if (*text && comes_from_browser(request)) {
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        g_autofree char *content = g_markup_printf_escaped(
            "<h1>%s</h1><p>%s</p>", status == 200 ? "Connected" : "Not connected", valid);
        reply_page(request, status, content);
        return;
    }
    web_add_header(request, "Referrer-Policy", "no-referrer");
    web_reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}

/* The cause may quote the backend's URL or what its servers said, so only its owner is shown it. */
static void refuse(WebRequest *request, const char *ticket, GError *error) {
    g_autofree char *user = NULL;
    g_autoptr(ServerSpec) spec = sign_in_subject(request->service->backends, ticket, &user);
    if (spec)
        secrets_mask_error(spec, error);
    bool stale = error_is(error, SB_ERROR_NOT_FOUND);
    if (!stale)
        log_warn("a sign-in failed: %s", error->message);
    /* Anyone can make up a ticket, so none is trusted if the store could not check it. */
    bool owns = spec && error->domain != STORE_ERROR && caller_owns(&(Caller){.user = user}, NULL, spec);
    const char *cause = owns || error_is_plain(error) ? error->message
                        : stale                       ? "this link has expired or has been used"
                                : "it failed for a reason that the operator will find in the log";
    g_autofree char *text = g_strdup_printf("Switchboard could not sign you in: %s.\n%s", cause,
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
        refuse(request, request->tail, error);
        return;
    }
    web_add_header(request, "Location", url);
    reply(request, 302, "");
}

static void add_field(GString *page, const char *name, const char *value) {
    if (!value)
        return;
    g_autofree char *field = g_markup_printf_escaped("<input type=hidden name=%s value=\"%s\">", name, value);
    g_string_append(page, field);
}

/* Whoever completes a sign-in connects their account to the link's user, so they are asked. That is done on
 * the way back, because the link's owner could skip any earlier page by passing on the provider's own
 * address. The answer repeats the code, which the link's owner never sees. False if there is nothing to ask.
 */
static bool ask_first(WebRequest *request, const OAuthReturn *answer) {
    if (!answer->code || !comes_from_browser(request) ||
        secret_equal(web_query(request, "confirm"), answer->code))
        return false;
    g_autofree char *user = NULL;
    g_autoptr(ServerSpec) spec = sign_in_subject(request->service->backends, answer->state, &user);
    if (!spec)
        return false;
    g_autofree char *whom =
        user ? g_strconcat("the Switchboard user ", user, NULL) : g_strdup("this Switchboard");
    g_autofree char *question =
        g_markup_printf_escaped("<h1>Connect your %s account to %s?</h1>"
                                "<p>Its assistants will be able to act as you there. If the link was not "
                                "meant for you, or someone sent it "
                                "to you, close this tab.</p><form>",
                                spec->id, whom);
    g_autoptr(GString) page = g_string_new(question);
    add_field(page, "state", answer->state);
    add_field(page, "code", answer->code);
    add_field(page, "iss", web_query(request, "iss"));
    add_field(page, "confirm", answer->code);
    reply_page(request, 200, g_string_append(page, "<button>Connect</button></form>")->str);
    return true;
}

static bool is_text(const char *value) {
    return !value || g_utf8_validate(value, -1, NULL);
}

static void finish(WebRequest *request) {
    OAuthReturn answer = {web_query(request, "state"), web_query(request, "code"), web_query(request, "iss"),
                          web_query(request, "error"), web_query(request, "error_description")};
    if (!is_text(answer.state) || !is_text(answer.code) || !is_text(web_query(request, "iss"))) {
        reply(request, 400, "The address is not UTF-8.\n");
        return;
    }
    if (ask_first(request, &answer))
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *user = NULL;
    g_autoptr(ServerSpec) spec = sign_in_finish(request->service->backends, &answer, &user, &error);
    if (spec) {
        ingest_refresh(request->service->ingest, spec, user);
    } else if (web_query(request, "confirm") &&
               sign_in_was_finished_by(request->service->backends, &answer)) {
        /* A double click or a reload, and the browser shows only this second reply. */
        g_clear_pointer(&user, g_free);
        spec = sign_in_subject(request->service->backends, answer.state, &user);
    }
    if (!spec) {
        refuse(request, answer.state, error);
        return;
    }
    g_autofree char *text = g_strdup_printf("Signed in to %s%s%s. You can close this tab.\n", spec->id,
                                            user ? " for the Switchboard user " : "", user ? user : "");
    reply(request, 200, text);
}

const Route oauth_routes[] = {
    {"GET", SIGN_IN_START_PATH "*", GUARD_NONE, start},
    {"GET", SIGN_IN_RETURN_PATH, GUARD_NONE, finish},
    {0},
};
