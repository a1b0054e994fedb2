/* `switchboard mcp approve` */
#include "base/json/writer.h"
#include "base/text.h"
#include "cli/command.h"
#include "review/held.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    char *const *names; /* of tools and servers; NULL for all */
    bool instructions;  /* a server's instructions alone, and none of its tools */
} Selection;

static bool is_selected(const Held *held, Selection selection) {
    char *const *names = selection.names;
    return !(selection.instructions && *held->name) &&
           (!names || list_has(names, held->id) || list_has(names, held->server_id));
}

static bool check_names(char *const *names, const GPtrArray *found, GError **error) {
    for (; names && *names; names++) {
        bool matched = false;
        for (guint i = 0; i < found->len; i++) {
            const Held *held = found->pdata[i];
            matched |= g_str_equal(held->id, *names) || g_str_equal(held->server_id, *names);
        }
        if (!matched)
            return fail(error, SB_ERROR_NOT_FOUND,
                        "nothing of \"%s\" is held; `switchboard mcp approve` lists what is", *names);
    }
    return true;
}

static void print_held(const GPtrArray *found) {
    for (guint i = 0; i < found->len; i++) {
        const Held *held = found->pdata[i];
        const char *user = held->user;
        g_autofree char *line = g_strconcat(held->id, *held->name ? "" : " (its instructions)",
                                            user ? " for " : "", user ? user : "", ": ", held->reason, NULL);
        g_autofree char *printable = text_printable(line);
        printf("%s\n%s\n", printable, held->diff);
    }
}

static void print_json(const GPtrArray *found, bool approved) {
    g_autoptr(GString) out = g_string_new("[");
    for (guint i = 0; i < found->len; i++) {
        const Held *held = found->pdata[i];
        write_object(out, NULL);
        write_string(out, "tool_id", held->id);
        write_string(out, "user", held->user);
        write_string(out, "reason", held->reason);
        write_string(out, "diff", held->diff);
        write_bool(out, "approved", approved);
        write_object_end(out);
    }
    printf("%s]\n", out->str);
}

/* A script has said what it wants by naming it. A person sees the diff first. */
static bool confirm(GError **error) {
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return true;
    (void)fputs("Approve? [y/N] ", stdout);
    (void)fflush(stdout);
    return g_ascii_tolower((char)getchar()) == 'y' || fail(error, SB_ERROR_CANCELLED, "nothing was approved");
}

static GPtrArray *read_held(Service *service, Selection selection, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    g_autoptr(GPtrArray) found = held_list(service->store, catalog, error);
    for (guint i = found ? found->len : 0; i-- > 0;)
        if (!is_selected(found->pdata[i], selection))
            g_ptr_array_remove_index(found, i);
    return found && check_names(selection.names, found, error) ? g_steal_pointer(&found) : NULL;
}

static bool run_approve(Invocation *invocation, GError **error) {
    gboolean dry_run = FALSE;
    gboolean yes = FALSE;
    gboolean instructions = FALSE;
    const GOptionEntry options[] = {
        {"dry-run", 'n', 0, G_OPTION_ARG_NONE, &dry_run, "Show the differences, and approve nothing", NULL},
        {"instructions", 0, 0, G_OPTION_ARG_NONE, &instructions,
         "Take a server's instructions, and none of its held tools", NULL},
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, "Do not ask first on a terminal", NULL},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 0, ANY_NUMBER, error))
        return false;
    ServiceOptions service_options = invocation_service_options(invocation);
    g_autoptr(Service) service = service_open(&service_options, error);
    char *const *names = invocation->args[0] ? invocation->args : NULL;
    g_autoptr(GPtrArray) found = service ? read_held(service, (Selection){names, instructions}, error) : NULL;
    if (!found)
        return false;

    bool approving = names && !dry_run;
    if (!invocation->json)
        print_held(found);
    if (approving && !((yes || invocation->json || confirm(error)) &&
                       held_approve(service->store, found, (AuditActor){0}, error)))
        return false;
    if (invocation->json)
        print_json(found, approving);
    else if (approving)
        printf("Approved %u.\n", found->len);
    else
        puts(found->len ? "To approve one tool: switchboard mcp approve TOOL_ID" : "Nothing is held.");
    return true;
}

const Command approve_commands[] = {
    {"mcp approve", "[TOOL_ID | SERVER]...", "Show held tools with what changed, and accept those named",
     run_approve, true},
    {0},
};
