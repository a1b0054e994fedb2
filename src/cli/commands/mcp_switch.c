/* `switchboard mcp disable` and `enable` */
#include "base/json/writer.h"
#include "base/log.h"
#include "cli/backend_table.h"
#include "ingest/switch.h"

#include <stdio.h>

enum { ID_BYTES = 12 };

/* An edit of the config file leaves no record of its own unless a router sees it, and then names nobody. */
static bool switch_audited(Service *service, const StatusQuery *query, bool on, Switched *outcome,
                           GError **error) {
    g_autofree char *id = random_token(ID_BYTES);
    g_autoptr(GString) details = g_string_new("{");
    write_string(details, "tier", tier_name(query->tier));
    write_string(details, "owner", query->owner);
    write_object_end(details);
    AuditRecord record = {.action = on ? "backend.enable" : "backend.disable",
                          .target = query->id,
                          .details = details->str,
                          .id = id};
    if (!audit_log_begin(service->store, &record, error))
        return false;
    bool done = ingest_switch(service->ingest, query, on, record.actor, outcome, error);
    audit_log_settle(service->store, &record, done);
    return done;
}

static bool switch_server(Service *service, const StatusQuery *query, bool on, GError **error) {
    Switched outcome = {0};
    if (!switch_audited(service, query, on, &outcome, error))
        return false;
    g_autofree char *path = outcome.path;
    if (outcome.changed)
        printf("%s %s%s%s.\n", on ? "Enabled" : "Disabled", query->id, path ? " in " : "", path ? path : "");
    else
        printf("%s is %s already.\n", query->id, on ? "enabled" : "disabled");
    return true;
}

static bool run_switch(Invocation *invocation, bool on, GError **error) {
    g_autofree char *channel = NULL;
    g_autofree char *user = NULL;
    const GOptionEntry entries[] = {
        {"channel", 0, 0, G_OPTION_ARG_FILENAME, &channel, "It is this channel's", "CHANNEL"},
        {"user", 0, 0, G_OPTION_ARG_FILENAME, &user, "It is this user's", "USER"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, entries, 1, ANY_NUMBER, error))
        return false;
    if (channel && user)
        return fail(error, SB_ERROR_USAGE, "give --channel or --user, not both");
    g_autoptr(Service) service = backend_table_open_service(invocation, error);
    if (!service)
        return false;
    StatusQuery query = {.one_owner = true,
                         .tier = channel ? TIER_CHANNEL
                                 : user  ? TIER_USER
                                         : TIER_ORG,
                         .owner = channel ? channel : user};
    bool all = true;
    for (GStrv name = invocation->args; *name; name++) {
        g_autofree char *id = spec_id_for(*name);
        g_autoptr(GError) cause = NULL;
        query.id = id;
        if (!switch_server(service, &query, on, &cause))
            log_error("%s", cause->message);
        all &= !cause;
    }
    return all;
}

static bool run_disable(Invocation *invocation, GError **error) {
    return run_switch(invocation, false, error);
}

static bool run_enable(Invocation *invocation, GError **error) {
    return run_switch(invocation, true, error);
}

const Command mcp_switch_commands[] = {
    {"mcp disable", "NAME...", "Switch backends off, keeping their entries and sign-ins", run_disable, false},
    {"mcp enable", "NAME...", "Switch backends on again", run_enable, false},
    {0},
};
