/* `switchboard dashboard` */
#include "auth/dashboard_key.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "cli/command.h"
#include "http/listener.h"
#include "service/signals.h"

#include <stdio.h>

#define MAX_DAYS 3650

enum { RECORD_WAIT_MS = 2000 };

/* A link changes nothing in the store, and the dashboard is how one looks into a store that is ailing. */
static void record_link(Store *store, double days) {
    g_autoptr(GString) details = g_string_new("{");
    write_double(details, "days", days);
    write_object_end(details);
    g_autoptr(Sql) sql = store_write_within(store, RECORD_WAIT_MS);
    audit_log_add(sql, &(AuditRecord){.action = "dashboard.link", .details = details->str});
    g_autoptr(GError) error = NULL;
    if (!sql_finish(sql, &error))
        log_warn("this link is not in the audit log: %s", error->message);
}

static bool print_link(const Invocation *invocation, Store *store, const char *url, double days,
                       GError **error) {
    g_autofree char *key = dashboard_key_new(store, days, error);
    if (!key)
        return false;
    record_link(store, days);
    g_autofree char *link = g_strconcat(url, g_str_has_suffix(url, "/") ? "" : "/", "?key=", key, NULL);
    g_autoptr(GString) json = g_string_new("{");
    write_string(json, "link", link);
    write_object_end(json);
    puts(invocation->json ? json->str : link);
    fflush(stdout);
    return true;
}

static bool revoke_links(const Invocation *invocation, GError **error) {
    /* A new store's key would sign a link that opens nothing, and revoke none. */
    g_autoptr(Store) store = invocation_existing_store(invocation, error);
    if (!store || !dashboard_keys_revoke(store, error))
        return false;
    log_info("revoked every dashboard link made so far");
    return true;
}

static bool link_to_server(const Invocation *invocation, const char *url, double days, GError **error) {
    if (!g_str_has_prefix(url, "http://") && !g_str_has_prefix(url, "https://"))
        return fail(error, SB_ERROR_USAGE, "--link-to takes a URL that starts with http:// or https://");
    g_autoptr(Store) store = invocation_existing_store(invocation, error);
    return store && print_link(invocation, store, url, days, error);
}

static bool serve(const Invocation *invocation, int port, double days, GError **error) {
    static const Route *const tables[] = {dashboard_routes, dashboard_action_routes, oauth_routes, NULL};
    g_auto(Signals) signals = {0};
    if (!signals_watch(&signals, error))
        return false;
    ServiceOptions settings = invocation_service_options(invocation);
    settings.live = true;
    g_autoptr(Service) service = service_open(&settings, error);
    if (!service)
        return false;
    g_autofree char *address = g_strdup_printf("127.0.0.1:%d", port);
    g_autoptr(Listener) listener =
        listener_start(service, &(ListenerOptions){.address = address, .tables = tables}, error);
    if (!listener)
        return false;
    backends_serve_at(service->backends, listener_url(listener)); /* for an admin's sign-in to come back to */
    service_start(service);
    if (!print_link(invocation, service->store, listener_url(listener), days, error))
        return false;
    log_info("open that link in a browser, and keep it private; Ctrl-C stops the dashboard");
    cancel_sleep(&signals.graceful, NO_DEADLINE);
    return true;
}

static bool run_dashboard(Invocation *invocation, GError **error) {
    int port = 0;
    double days = DASHBOARD_KEY_DAYS;
    g_autofree char *url = NULL;
    gboolean revoke = FALSE;
    const GOptionEntry options[] = {
        {"port", 0, 0, G_OPTION_ARG_INT, &port, "On 127.0.0.1; by default any free one", "PORT"},
        {"link-to", 0, 0, G_OPTION_ARG_STRING, &url,
         "Only print a link to the dashboard of a `serve` on this store", "URL"},
        {"days", 0, 0, G_OPTION_ARG_DOUBLE, &days,
         "How long the link works (default " G_STRINGIFY(DASHBOARD_KEY_DAYS) ")", "DAYS"},
        {"revoke", 0, 0, G_OPTION_ARG_NONE, &revoke, "Only end every link made so far, at once", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 0, 0, error))
        return false;
    if (port < 0 || port > G_MAXUINT16)
        return fail(error, SB_ERROR_USAGE, "--port must be from 0 to %d", G_MAXUINT16);
    if (!(days > 0 && days <= MAX_DAYS))
        return fail(error, SB_ERROR_USAGE, "--days must be above 0 and at most %d", MAX_DAYS);
    if (revoke && url)
        return fail(error, SB_ERROR_USAGE, "give --revoke or --link-to, not both");
    if (revoke)
        return revoke_links(invocation, error);
    return url ? link_to_server(invocation, url, days, error) : serve(invocation, port, days, error);
}

const Command dashboard_commands[] = {
    {"dashboard", "", "Serve the dashboard on loopback, and print its private link", run_dashboard, true},
    {0},
};
