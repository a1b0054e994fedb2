/* `switchboard stdio` */
#include "mcp/stdio.h"
#include "cli/caller_options.h"
#include "cli/command.h"

#include <errno.h>
#include <unistd.h>

static bool run_stdio(Invocation *invocation, GError **error) {
    g_auto(CallerOptions) who = {0};
    double client_seconds = DEFAULT_STDIO_CLIENT_SECONDS;
    g_autofree char *folder = NULL;
    const GOptionEntry options[] = {
        CALLER_OPTION_ENTRIES(who),
        {"folder", 0, 0, G_OPTION_ARG_FILENAME, &folder, "Run as if started in this folder", "DIR"},
        {"client-timeout", 0, 0, G_OPTION_ARG_DOUBLE, &client_seconds,
         "Drop large replies once the host has read nothing for this long "
         "(default " G_STRINGIFY(DEFAULT_STDIO_CLIENT_SECONDS) ")",
         "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Signals) signals = {0};
    if (!invocation_parse(invocation, options, 0, 0, error) || !signals_watch(&signals, error))
        return false;
    if (!option_check_seconds("--client-timeout", client_seconds, error))
        return false;
    if (folder && chdir(folder) != 0)
        return fail(error, SB_ERROR_NOT_FOUND, "--folder %s: %s", folder, g_strerror(errno));
    Identity identity = identity_local(who.user, who.channel);
    ServiceOptions settings = invocation_service_options(invocation);
    settings.live = true;
    settings.only = &identity.caller;
    g_autoptr(Service) service = service_open(&settings, error);
    return service && stdio_host_run(service, &identity, &signals, client_seconds, error);
}

const Command stdio_commands[] = {
    {"stdio", "", "Be an MCP server on standard input and output", run_stdio, false},
    {0},
};
