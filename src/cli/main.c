/* Finds the command that was asked for, runs it, and turns its outcome into an exit status. */
#include "cli/command.h"

#include "base/log.h"
#include "base/platform.h"
#include "mcp/results/query_process.h"

#include <stdio.h>
#include <string.h>

/* In the order of --help: moving in, serving and searching, then backends, then upkeep. */
static const Command *const tables[] = {
    setup_commands,      stdio_commands,     serve_commands,
    find_commands,       invoke_commands,    route_commands,
    mcp_commands,        mcp_tools_commands, mcp_switch_commands,
    mcp_import_commands, login_commands,     approve_commands,
    doctor_commands,     dashboard_commands, eval_commands,
    learning_commands,   token_commands,     audit_commands,
    store_commands,      model_commands,     NULL,
};

/* Lists the commands whose names start with `prefix`. */
static void print_commands(FILE *out, const char *prefix) {
    fputs("Usage: switchboard COMMAND [OPTION...]\n\nCommands:\n", out);
    for (const Command *const *table = tables; *table; table++)
        for (const Command *command = *table; command->name; command++)
            if (g_str_has_prefix(command->name, prefix))
                fprintf(out, "  %-16s  %s\n", command->name, command->summary);
    fputs("\n`switchboard COMMAND --help` gives a command's options.\n", out);
}

/* With `whole`, the command of that name; else the first whose name starts with it. */
static const Command *find_command(const char *name, bool whole) {
    for (const Command *const *table = tables; *table; table++)
        for (const Command *command = *table; command->name; command++)
            if (whole ? g_str_equal(command->name, name) : g_str_has_prefix(command->name, name))
                return command;
    return NULL;
}

static int run(const Command *command, GStrv words) {
    g_auto(Invocation) invocation = {.command = command, .words = words};
    g_autoptr(GError) error = NULL;
    if (command->run(&invocation, &error))
        return fflush(stdout) != 0;
    if (error)
        log_error("%s", error->message);
    if (!error_is(error, SB_ERROR_USAGE))
        return 1;
    fprintf(stderr, "Usage: switchboard %s [OPTION...] %s\n", command->name, command->arguments);
    return 2;
}

static bool asks_for_help(const char *word) {
    return word && list_has((char **)NAMES("--help", "-h", "help"), word);
}

int main(int argc, char **argv) {
    platform_init();
    platform_started_as(argv[0]);
    if (argc == 2 && g_str_equal(argv[1], "--version"))
        return puts("switchboard " SWITCHBOARD_VERSION) < 0;
    if (argc == 2 && g_str_equal(argv[1], QUERY_PROCESS_ARGUMENT))
        return query_process_main();

    /* A group, such as `mcp`, is a first word that needs a second. */
    g_autofree char *group = g_strconcat(argc > 1 ? argv[1] : "", " ", NULL);
    bool in_group = find_command(group, false);
    char **word = argv + MIN(argc, 1 + in_group);
    const char *prefix = in_group ? group : "";
    g_autofree char *name = g_strconcat(prefix, *word, NULL);
    const Command *command = *word ? find_command(name, true) : NULL;
    if (command)
        return run(command, word + 1);
    if (*word && !asks_for_help(*word))
        log_error("unknown command '%s'", name);
    print_commands(asks_for_help(*word) ? stdout : stderr, prefix);
    return asks_for_help(*word) ? 0 : 2;
}
