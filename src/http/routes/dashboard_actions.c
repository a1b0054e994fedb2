/* What an admin does from the dashboard. GUARD_PAGE_ADMIN has checked who they are, and that the request is
 * the page's own. */
#include "backend/sign_in_links.h"
#include "base/json/writer.h"
#include "http/routes/audit.h"
#include "http/routes/backends_api.h"
#include "ingest/switch.h"
#include "ingest/verify.h"
#include "review/held.h"

enum { RECHECK_SECONDS = 20, MAX_RECHECKED_USERS = 8, ID_BYTES = 12 };

/* Adds members to `reply`, an open JSON object. `status` is that of the server which `query` names. */
typedef bool (*BackendAction)(WebRequest *request, const StatusQuery *query, const Status *status,
                              GString *reply, GError **error);

static bool run_audited(WebRequest *request, const char *name, const StatusQuery *query, const Status *status,
                        BackendAction action, GString *reply, GError **error) {
    Store *store = request->service->store;
    g_autofree char *id = random_token(ID_BYTES);
    g_autoptr(GString) details = g_string_new("{");
    write_string(details, "tier", tier_name(query->tier));
    write_string(details, "owner", query->owner);
    write_object_end(details);
    AuditRecord entry = {audit_admin_of(request), name, .target = query->id, .details = details->str,
                         .id = id};
    if (!audit_log_begin(store, &entry, error))
        return false;
    bool done = action(request, query, status, reply, error);
    audit_log_settle(store, &entry, done);
    return done;
}

static void act_on_backend(WebRequest *request, const char *name, BackendAction action) {
    StatusQuery query;
    if (!backends_api_read_owner(request, &query))
        return;
    query.id = request->tail;
    query.one_owner = true;
    g_autoptr(GPtrArray) found = ingest_statuses(request->service->ingest, &query);
    g_autoptr(GString) reply = g_string_new("{");
    g_autoptr(GError) error = NULL;
    if (!found->len)
        web_refuse(request, 404, "there is no such server");
    else if (!run_audited(request, name, &query, found->pdata[0], action, reply, &error))
        web_fail(request, error);
    else
        web_reply_json(request, 200, g_string_append_c(reply, '}')->str);
}

static bool check_served(const Status *status, GError **error) {
    return (status->server && !status->spec->disabled) ||
           fail(error, SB_ERROR_CONFLICT, "it is not served here: its state is %s",
                status_state_name(status->state));
}

static bool recheck(WebRequest *request, const StatusQuery *query, const Status *status, GString *reply,
                    GError **error) {
    if (!check_served(status, error))
        return false;
    const char *users[MAX_RECHECKED_USERS + 1] = {query->tier == TIER_USER ? query->owner : NULL};
    for (guint i = 0; status->troubles && i < MIN(status->troubles->len, MAX_RECHECKED_USERS); i++)
        users[i] = ((const StoredStatus *)status->troubles->pdata[i])->user;
    Ingest *ingest = request->service->ingest;
    Deadline deadline = deadline_in(RECHECK_SECONDS);
    verify_health(ingest, status->spec, users, deadline, web_hangup(request));
    write_bool(reply, "finished", !deadline_passed(deadline));
    g_autoptr(GPtrArray) after = ingest_statuses(ingest, query);
    if (after->len)
        status_write(after->pdata[0], reply);
    return true;
}

static bool switch_to(bool on, WebRequest *request, const StatusQuery *query, GString *reply,
                      GError **error) {
    Switched outcome = {0};
    bool done = ingest_switch(request->service->ingest, query, on, audit_admin_of(request), &outcome, error);
    write_string(reply, "path", outcome.path);
    g_free(outcome.path);
    return done;
}

static bool disable(WebRequest *request, const StatusQuery *query, const Status *status G_GNUC_UNUSED,
                    GString *reply, GError **error) {
    return switch_to(false, request, query, reply, error);
}

static bool enable(WebRequest *request, const StatusQuery *query, const Status *status G_GNUC_UNUSED,
                   GString *reply, GError **error) {
    return switch_to(true, request, query, reply, error);
}

/* Only the operator's own account: a user's would make their assistants act as the admin. */
static bool begin_sign_in(WebRequest *request, const StatusQuery *query, const Status *status, GString *reply,
                          GError **error) {
    if (query->tier == TIER_USER)
        return fail(error, SB_ERROR_FORBIDDEN,
                    "a user signs in to their own server, by the link that their assistant gets");
    g_autofree char *url = check_served(status, error)
                               ? sign_in_start_for_operator(request->service->backends, status->spec, error)
                               : NULL;
    write_string(reply, "url", url);
    return url;
}

static void recheck_backend(WebRequest *request) {
    act_on_backend(request, "backend.recheck", recheck);
}

static void disable_backend(WebRequest *request) {
    act_on_backend(request, "backend.disable", disable);
}

static void enable_backend(WebRequest *request) {
    act_on_backend(request, "backend.enable", enable);
}

static void sign_in_to_backend(WebRequest *request) {
    act_on_backend(request, "backend.sign_in.start", begin_sign_in);
}

static void add_backend(WebRequest *request) {
    backends_api_add(request, NULL);
}

static void remove_backend(WebRequest *request) {
    StatusQuery query;
    if (!backends_api_read_owner(request, &query))
        return;
    query.id = request->tail;
    query.one_owner = true;
    backends_api_remove(request, &query);
}

/* A user's copy may have been folded into everyone's since the admin read it. */
static bool is_named_by(const Held *held, Span body) {
    g_autofree char *user = span_string(span_get(body, "user"));
    bool theirs = g_strcmp0(user, held->user) == 0;
    for (guint i = 0; held->copies && i < held->copies->len; i++)
        theirs |= g_strcmp0(user, ((const Held *)held->copies->pdata[i])->user) == 0;
    return theirs && span_is_string(span_get(body, "tool_id"), held->id) &&
           span_is_string(span_get(body, "version"), held->hash) &&
           span_is_string(span_get(body, "backend"), held->definition);
}

/* The body names the very version that the admin has read, so one that has replaced it stays held. */
static bool approve_named(WebRequest *request, GError **error) {
    Span body;
    if (!span_parse(request->body->str, request->body->len, &body, error))
        return false;
    Store *store = request->service->store;
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    g_autoptr(GPtrArray) held = held_list(store, catalog, error);
    if (!held)
        return false;
    for (guint i = held->len; i-- > 0;)
        if (!is_named_by(held->pdata[i], body))
            g_ptr_array_remove_index(held, i);
    return held->len ? held_approve(store, held, audit_admin_of(request), error)
                     : fail(error, SB_ERROR_CONFLICT,
                            "this version is no longer held: it has changed again, or been approved");
}

static void approve(WebRequest *request) {
    g_autoptr(GError) error = NULL;
    if (approve_named(request, &error))
        web_reply_json(request, 200, "{}");
    else
        web_fail(request, error);
}

const Route dashboard_action_routes[] = {
    {"POST", "/dashboard/add", GUARD_PAGE_ADMIN, add_backend},
    {"POST", "/dashboard/recheck/*", GUARD_PAGE_ADMIN, recheck_backend},
    {"POST", "/dashboard/disable/*", GUARD_PAGE_ADMIN, disable_backend},
    {"POST", "/dashboard/enable/*", GUARD_PAGE_ADMIN, enable_backend},
    {"POST", "/dashboard/sign-in/*", GUARD_PAGE_ADMIN, sign_in_to_backend},
    {"POST", "/dashboard/remove/*", GUARD_PAGE_ADMIN, remove_backend},
    {"POST", "/dashboard/approve", GUARD_PAGE_ADMIN, approve},
    {"GET", "/dashboard/audit", GUARD_PAGE_ADMIN, audit_reply_page},
    {0},
};
