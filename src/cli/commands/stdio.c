/* `switchboard stdio` */
#include "mcp/stdio.h"
#include "cli/caller_options.h"
#include "cli/command.h"

static bool run_stdio(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    const GOptionEntry options[] = {CALLER_OPTION_ENTRIES(who), G_OPTION_ENTRY_NULL};
    g_auto(Signals) signals = {0};
    if (!invocation_parse(invocation, options, 0, 0, error) || !signals_watch(&signals, error))
        return false;
    Identity identity = identity_local(who.user, who.channel);
    ServiceOptions settings = invocation_service_options(invocation);
    settings.live = true;
    settings.only = &identity.caller;
    g_autoptr(Service) service = service_open(&settings, error);
    return service && stdio_host_run(service, &identity, &signals, error);
}

const Command stdio_commands[] = {
    {"stdio", "", "Be an MCP server on standard input and output", run_stdio, false},
    {0},
};
