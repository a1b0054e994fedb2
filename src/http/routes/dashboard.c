/* The dashboard: its page, its files, signing in and out, and the data that it asks for.
 *
 * The page sends its key in a header. A cookie would also go to every other port of this host, and
 * would need a defence against forged requests. The files hold no data, so they are open. */
#include "audit/query.h"
#include "base/embedded.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "http/routes/audit.h"
#include "http/routes/backends_api.h"
#include "http/routes/dashboard_tools.h"
#include "http/routes/monitoring.h"
#include "mcp/tools/arguments.h"
#include "service/why_not.h"
#include "telemetry/activity.h"

#include <string.h>

#define POLICY                                                                                          \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "     \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; " \
    "trusted-types 'none'"

enum { RECORD_WAIT_MS = 2000 };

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

/* The page holds no data, and is the same for all: a tab that has a key keeps it out of the address. While
 * the store cannot tell whether a key was revoked, the page opens, and says why it has no data. */
static void show_page(WebRequest *request) {
    g_autoptr(GError) error = NULL;
    bool open = web_is_admin(request) ||
                dashboard_key_check(request->service->store, web_query(request, "key"), &error) ||
                error->domain == STORE_ERROR;
    if (!open)
        web_add_header(request, "WWW-Authenticate", "Bearer realm=\"switchboard\"");
    reply_file(request, open ? 200 : 401, "index.html");
}

static void show_file(WebRequest *request) {
    reply_file(request, 200, request->tail);
}

static void reply_object(WebRequest *request, GString *open_object) {
    write_object_end(open_object);
    web_reply_take(request, 200, "application/json", open_object);
}

/* A visit goes ahead without its record: the dashboard is how one looks into a store that is ailing. */
static void record_visit(WebRequest *request, const char *action) {
    g_autoptr(Sql) sql = store_write_within(request->service->store, RECORD_WAIT_MS);
    audit_log_add(sql, &(AuditRecord){audit_admin_of(request), .action = action});
    g_autoptr(GError) error = NULL;
    if (!sql_finish(sql, &error))
        log_warn("%s is not in the audit log: %s", action, error->message);
}

/* For an admin's token alone, or a key could renew itself for ever. */
static void sign_in(WebRequest *request) {
    web_add_header(request, "Cache-Control", "no-store");
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    AdminKeys keys = web_admin_keys(request, catalog->config);
    bool has_group = catalog->config->auth.admin_group;
    if (!web_is_admin(request)) {
        web_refuse(request, 401, "%s",
                   has_group           ? "that is not this server's admin token, nor an admin's own"
                   : keys.shared_token ? "that is not this server's admin token"
                                       : "this process has no admins; start it with ROUTER_ADMIN_TOKEN set");
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autofree char *key = dashboard_admin_key_new(&keys, &request->admin, &error);
    if (!key) {
        web_fail(request, error);
        return;
    }
    record_visit(request, "dashboard.sign_in");
    GString *out = g_string_new("{");
    write_string(out, "key", key);
    reply_object(request, out);
}

/* A link is shared, so signing out of one only makes the tab forget it. */
static void sign_out(WebRequest *request) {
    const char *key = web_header(request, "X-Dashboard-Key");
    g_autoptr(GError) error = NULL;
    if (dashboard_key_is_admins(key) && dashboard_admin_key_end(request->service->store, key, &error))
        record_visit(request, "dashboard.sign_out");
    if (error)
        web_fail(request, error);
    else
        web_reply_json(request, 200, "{}");
}

static void show_session(WebRequest *request) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    GString *out = g_string_new("{");
    write_bool(out, "admin", request->is_admin);
    write_string(out, "name", request->admin.caller.user);
    write_bool(out, "may_add_commands", catalog->config->settings.allow_admin_commands);
    write_int(out, "now", g_get_real_time() / G_USEC_PER_SEC);
    reply_object(request, out);
}

static void show_backends(WebRequest *request) {
    backends_api_list(request, &(StatusQuery){0});
}

static void show_activity(WebRequest *request) {
    ActivityQuery query = {.kind = web_filter(request, "kind"),
                           .user = web_filter(request, "user"),
                           .server = web_filter(request, "server"),
                           .tool = web_filter(request, "tool"),
                           .outcome = web_filter(request, "outcome"),
                           .text = web_filter(request, "text"),
                           .before = web_filter(request, "before")};
    telemetry_flush(request->service->telemetry);
    g_autoptr(GString) out = g_string_new("{");
    g_autoptr(GError) error = NULL;
    if (audit_parse_number("id", web_query(request, "id"), 1, G_MAXINT64, &query.id, &error) &&
        activity_write(request->service->store, &query, out, &error))
        reply_object(request, g_steal_pointer(&out));
    else
        web_fail(request, error);
}

/* A search to try, and in whose name. */
typedef struct {
    char *request, *user, *channel, *preset, *groups, *expected;
    GStrv steps, exclude;
} Trial;

static void trial_clear(Trial *self) {
    char *texts[] = {self->request, self->user, self->channel, self->preset, self->groups, self->expected};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(self->steps);
    g_strfreev(self->exclude);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trial, trial_clear)

static bool read_trial(Span body, Trial *trial, GError **error) {
    return arguments_text(body, "request", &trial->request, error) &&
           arguments_list(body, "steps", &trial->steps, error) &&
           arguments_list(body, "exclude", &trial->exclude, error) &&
           arguments_text(body, "user", &trial->user, error) &&
           arguments_text(body, "channel", &trial->channel, error) &&
           arguments_text(body, "preset", &trial->preset, error) &&
           arguments_text(body, "groups", &trial->groups, error) &&
           arguments_text(body, "expected", &trial->expected, error);
}

static GString *run_trial(WebRequest *request, GError **error) {
    Span body;
    g_auto(Trial) trial = {0};
    if (!span_parse(request->body->str, request->body->len, &body, error) || !read_trial(body, &trial, error))
        return NULL;
    Query query = {.request = trial.request ? trial.request : "",
                   .steps = trial.steps,
                   .exclude = trial.exclude,
                   .widen = span_is_true(span_get(body, "widen")),
                   .cancel = web_hangup(request)};
    Caller caller = identity_local(trial.user, trial.channel).caller;
    caller.preset = text_is_blank(trial.preset) ? NULL : trial.preset;
    caller.groups = trial.groups;
    g_autoptr(Scope) scope = service_scope(request->service, &caller);
    g_autoptr(Answer) answer = search_try(request->service, scope, &query, NULL, error);
    if (!answer)
        return NULL;
    g_autofree char *json = answer_json(answer);
    GString *out = g_string_new("{");
    write_members(out, span_of(json), NULL);
    write_double(out, "ms", (double)(answer->retrieval_micros + answer->judge_micros) / 1e3);
    write_span(out, "explanation", span_of(answer->explanation));
    if (!text_is_blank(trial.expected)) {
        write_object(out, "expected");
        why_not_write(request->service, scope, &query, answer, g_strstrip(trial.expected), out);
        write_object_end(out);
    }
    return out;
}

static void try_request(WebRequest *request) {
    g_autoptr(GError) error = NULL;
    GString *trial = run_trial(request, &error);
    if (trial)
        reply_object(request, trial);
    else
        web_fail(request, error);
}

const Route dashboard_routes[] = {
    {"GET", "/", GUARD_NONE, show_page},
    {"GET", "/dashboard/files/*", GUARD_NONE, show_file},
    {"POST", "/dashboard/key", GUARD_NONE, sign_in},
    {"POST", "/dashboard/sign-out", GUARD_PAGE, sign_out},
    {"GET", "/dashboard/session", GUARD_PAGE, show_session},
    {"GET", "/dashboard/stats", GUARD_PAGE, monitoring_reply_stats},
    {"GET", "/dashboard/activity", GUARD_PAGE, show_activity},
    {"POST", "/dashboard/try", GUARD_PAGE, try_request},
    {"GET", "/dashboard/backends", GUARD_PAGE, show_backends},
    {"GET", "/dashboard/tools", GUARD_PAGE, dashboard_reply_tools},
    {"GET", "/dashboard/tool", GUARD_PAGE, dashboard_reply_tool},
    {"GET", "/dashboard/held", GUARD_PAGE, dashboard_reply_held},
    {"GET", "/dashboard/catalog", GUARD_PAGE, monitoring_reply_quality},
    {0},
};
