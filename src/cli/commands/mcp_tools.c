/* `switchboard mcp tools` */
#include "auth/identity.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "catalog/gate.h"
#include "cli/backend_table.h"
#include "cli/caller_options.h"

#include <stdio.h>

#define WAIT_SECONDS 20
#define WIDEST_COLUMN 60

static char *class_of(Traits traits) {
    return g_strconcat(traits_class(traits), traits.pii ? ", pii" : "", NULL);
}

static GArray *list_tools(const Scope *scope, const Server *only) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Hit));
    for (size_t s = 0; s < scope->count; s++) {
        const Server *server = scope->servers[s];
        if (only && server != only)
            continue;
        if (!server->listing && !only)
            log_warn("server \"%s\" has not listed its tools: `switchboard mcp list` says why",
                     server->spec->id);
        for (size_t i = 0; server->listing && i < server->listing->count; i++) {
            Hit row = {.server = server, .tool = &server->listing->tools[i]};
            if (gate_access(scope, server, row.tool, (Flags){0}) != ACCESS_HIDDEN)
                g_array_append_val(rows, row);
        }
    }
    return rows;
}

static void print_json(const Scope *scope, const GArray *rows) {
    g_autoptr(GString) out = g_string_new("{");
    write_array(out, "tools");
    for (guint i = 0; i < rows->len; i++) {
        const Hit *row = &g_array_index(rows, Hit, i);
        Traits traits = server_policy(row->server, row->tool)->traits;
        write_object(out, NULL);
        write_string(out, "tool_id", row->tool->id);
        write_string(out, "description", row->tool->description);
        write_bool(out, "read_only", traits.read_only);
        write_bool(out, "destructive", traits.destructive);
        write_bool(out, "pii", traits.pii);
        write_string(out, "gate", gate_name(scope, row->server, row->tool));
        write_object_end(out);
    }
    printf("%s]}\n", out->str);
}

static void print_table(const Scope *scope, const GArray *rows) {
    glong width = 4;
    for (guint i = 0; i < rows->len; i++)
        width = MAX(width, g_utf8_strlen(g_array_index(rows, Hit, i).tool->id, -1));
    width = MIN(width, WIDEST_COLUMN);
    printf("%-*s  %-16s  GATE\n", (int)width, "TOOL", "CLASS");
    for (guint i = 0; i < rows->len; i++) {
        const Hit *row = &g_array_index(rows, Hit, i);
        g_autofree char *id = text_printable(row->tool->id);
        g_autofree char *class = class_of(server_policy(row->server, row->tool)->traits);
        int padding = (int)MAX(0, width - g_utf8_strlen(id, -1));
        printf("%s%*s  %-16s  %s\n", id, padding, "", class, gate_name(scope, row->server, row->tool));
    }
}

static bool run_tools(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    const GOptionEntry options[] = {CALLER_OPTION_ENTRIES(who), G_OPTION_ENTRY_NULL};
    if (!invocation_parse(invocation, options, 0, 1, error))
        return false;
    g_autoptr(Service) service = backend_table_open_service(invocation, error);
    g_autoptr(GPtrArray) settled =
        service ? backend_table_gather(service, who.user, false, WAIT_SECONDS, error) : NULL;
    if (!settled)
        return false;
    Caller caller = identity_local(who.user, who.channel).caller;
    caller.manages = !caller.user && !caller.channel;
    g_autoptr(Scope) scope = service_scope(service, &caller);
    g_autofree char *id = invocation->args[0] ? spec_id_for(invocation->args[0]) : NULL;
    const Server *only = id ? scope_server(scope, id) : NULL;
    if (id && !only)
        return fail(error, SB_ERROR_NOT_FOUND, "there is no server \"%s\": `switchboard mcp list` shows them",
                    id);
    if (only && !only->listing)
        return fail(error, SB_ERROR_UNAVAILABLE,
                    "server \"%s\" has not listed its tools: `switchboard mcp list` says why", id);
    g_autoptr(GArray) rows = list_tools(scope, only);
    (invocation->json ? print_json : print_table)(scope, rows);
    return true;
}

const Command mcp_tools_commands[] = {
    {"mcp tools", "[SERVER]", "Show each tool with its class and gate", run_tools, true},
    {0},
};
