/* The dashboard: its page, its files (page/), and the data that it asks for.
 *
 * The page sends its link's key in a header. A cookie would also go to every other port of this host, and
 * would need a defence against forged requests. The files hold no data, so they are open. */
#include "auth/dashboard_key.h"
#include "base/embedded.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "http/routes/monitoring.h"
#include "mcp/tools/arguments.h"
#include "service/search.h"

#include <string.h>

#define POLICY                                                                                          \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "     \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; " \
    "trusted-types 'none'"

static void reply_file(WebRequest *request, int status, const char *name) {
    static const struct {
        const char *suffix, *type;
    } types[] = {{".html", "text/html; charset=utf-8"},
                 {".css", "text/css; charset=utf-8"},
                 {".js", "text/javascript; charset=utf-8"},
                 {".svg", "image/svg+xml"}};
    g_autofree char *path = g_strconcat("/src/http/dashboard/", name, NULL);
    size_t size = 0;
    const char *text = strchr(name, '/') ? NULL : embedded_file(path, &size);
    for (size_t i = 0; text && i < G_N_ELEMENTS(types); i++) {
        if (g_str_has_suffix(name, types[i].suffix)) {
            web_add_header(request, "Content-Security-Policy", POLICY);
            web_add_header(request, "Referrer-Policy", "no-referrer");
            web_add_header(request, "Cache-Control", "no-store");
            web_reply(request, status, types[i].type, text, size);
            return;
        }
    }
    web_refuse(request, 404, "there is nothing at this path");
}

static bool may_see(const WebRequest *request, const char *key, GError **error) {
    return web_is_admin(request) || dashboard_key_check(request->service->store, key, error);
}

/* While the store cannot tell whether a key was revoked, its page opens, and says why it has no data. */
static void show_page(WebRequest *request) {
    g_autoptr(GError) error = NULL;
    if (may_see(request, web_query(request, "key"), &error) || error->domain == STORE_ERROR) {
        reply_file(request, 200, "index.html");
    } else {
        web_add_header(request, "WWW-Authenticate", "Bearer realm=\"switchboard\"");
        reply_file(request, 401, "locked.html");
    }
}

static void show_file(WebRequest *request) {
    reply_file(request, 200, request->tail);
}

/* False once it has refused. */
static bool admit(WebRequest *request) {
    web_add_header(request, "Cache-Control", "no-store");
    g_autoptr(GError) error = NULL;
    if (may_see(request, web_header(request, "X-Dashboard-Key"), &error))
        return true;
    web_fail(request, error);
    return false;
}

/* For the admin token alone, or a link could renew itself for ever. */
static void issue_key(WebRequest *request) {
    if (!web_is_admin(request)) {
        web_refuse(request, 401, "that is not this server's admin token");
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autofree char *key = dashboard_key_new(request->service->store, DASHBOARD_KEY_DAYS, &error);
    if (!key) {
        web_fail(request, error);
        return;
    }
    GString *out = g_string_new("{");
    write_string(out, "key", key);
    write_object_end(out);
    web_reply_take(request, 200, "application/json", out);
}

static void show_stats(WebRequest *request) {
    if (admit(request))
        monitoring_reply_stats(request);
}

static void show_catalog(WebRequest *request) {
    if (admit(request))
        monitoring_reply_quality(request);
}

static GString *describe_trial(const Answer *answer) {
    g_autofree char *json = answer_json(answer);
    GString *out = g_string_new("{");
    write_members(out, span_of(json), NULL);
    write_double(out, "ms", (double)(answer->retrieval_micros + answer->judge_micros) / 1e3);
    write_span(out, "explanation", span_of(answer->explanation));
    write_object_end(out);
    return out;
}

static GString *run_trial(WebRequest *request, GError **error) {
    Span body;
    g_autofree char *text = NULL;
    g_autofree char *user = NULL;
    g_autofree char *channel = NULL;
    g_auto(GStrv) steps = NULL;
    Query query = {.cancel = web_hangup(request)};
    if (!span_parse(request->body->str, request->body->len, &body, error) ||
        !arguments_text(body, "request", &text, error) || !arguments_list(body, "steps", &steps, error) ||
        !arguments_text(body, "user", &user, error) || !arguments_text(body, "channel", &channel, error) ||
        !arguments_flags(body, &query.flags, NULL, error))
        return NULL;
    query.request = text ? text : "";
    query.steps = steps;
    Caller caller = identity_local(user, channel).caller;
    g_autoptr(Scope) scope = service_scope(request->service, &caller);
    g_autoptr(Answer) answer = search_try(request->service, scope, &query, error);
    return answer ? describe_trial(answer) : NULL;
}

static void try_request(WebRequest *request) {
    if (!admit(request))
        return;
    g_autoptr(GError) error = NULL;
    GString *trial = run_trial(request, &error);
    if (trial)
        web_reply_take(request, 200, "application/json", trial);
    else
        web_fail(request, error);
}

const Route dashboard_routes[] = {
    {"GET", "/", GUARD_NONE, show_page},
    {"GET", "/dashboard/files/*", GUARD_NONE, show_file},
    {"POST", "/dashboard/key", GUARD_NONE, issue_key},
    {"GET", "/dashboard/stats", GUARD_NONE, show_stats},
    {"GET", "/dashboard/catalog", GUARD_NONE, show_catalog},
    {"POST", "/dashboard/try", GUARD_NONE, try_request},
    {0},
};
