#include "cli/backend_table.h"

#include "base/log.h"
#include "config/secrets.h"

#include <stdio.h>
#include <string.h>

#define STDERR_LINES 5
#define STDERR_LINE_CHARS 200
#define SILENT_SECONDS 2
#define LONGEST_WAIT_SECONDS 86400

Service *backend_table_open_service(const Invocation *invocation, GError **error) {
    ServiceOptions options = invocation_service_options(invocation);
    options.progress = false;
    return service_open(&options, error);
}

GPtrArray *backend_table_gather(Service *service, const char *user, bool refresh, double wait,
                                GError **error) {
    if (!(wait >= 0 && wait <= LONGEST_WAIT_SECONDS)) {
        fail(error, SB_ERROR_USAGE, "--wait must be from 0 to %d seconds", LONGEST_WAIT_SECONDS);
        return NULL;
    }
    ingest_start(service->ingest);
    if (refresh)
        ingest_refresh_all(service->ingest, user);
    Deadline deadline = deadline_in(wait);
    if (!ingest_settle(service->ingest, MIN(deadline, deadline_in(SILENT_SECONDS))) &&
        !deadline_passed(deadline)) {
        log_info("waiting up to %g seconds for backends to list their tools", wait);
        ingest_settle(service->ingest, deadline);
    }
    return ingest_statuses(service->ingest, &(StatusQuery){.user = user});
}

void backend_table_print_stderr(const char *stderr_tail, const char *indent) {
    g_autofree char *tail = g_strchomp(g_strdup(stderr_tail ? stderr_tail : ""));
    g_auto(GStrv) lines = g_strsplit(tail, "\n", -1);
    guint count = g_strv_length(lines);
    for (guint i = count - MIN(count, STDERR_LINES); i < count; i++) {
        g_autofree char *line = text_printable(g_strchomp(lines[i]));
        g_autofree char *shown = text_cut(line, STDERR_LINE_CHARS);
        printf("%sstderr: %s\n", indent, shown);
    }
}

static char *describe_origin(const Status *status) {
    const ServerSpec *spec = status->spec;
    g_autoptr(GString) text = g_string_new(status->in_file ? "config" : "added");
    if (spec->owner)
        g_string_append_printf(text, ", %s %s", tier_name(spec->tier), spec->owner);
    if (status->project)
        g_string_append_printf(text, ", in %s", status->project);
    return text_printable(text->str);
}

static void print_row(const Status *status, int name_width) {
    g_autofree char *target = secrets_safe_target(status->spec);
    g_autofree char *shown_target = text_printable(target);
    g_autofree char *origin = describe_origin(status);
    bool listed = status->server && status->server->listing;
    g_autofree char *count = listed ? g_strdup_printf("%zu", status_tool_count(status)) : g_strdup("-");
    printf("%-*s  %-13s  %5s  %s (%s)\n", name_width, status->spec->id, status_state_name(status->state),
           count, shown_target, origin);
    if (status->error) {
        g_autofree char *error = text_printable(status->error);
        printf("    error: %s\n", error);
    }
    if (status->error || status->state == STATUS_STARTING)
        backend_table_print_stderr(status->stderr_tail, "    ");
}

void backend_table_print(const GPtrArray *statuses) {
    if (!statuses->len) {
        puts("No backends yet. Add one with `switchboard mcp add`, or bring a host's in with `switchboard "
             "mcp import`.");
        return;
    }
    size_t width = strlen("NAME");
    for (guint i = 0; i < statuses->len; i++)
        width = MAX(width, strlen(((const Status *)statuses->pdata[i])->spec->id));
    printf("%-*s  %-13s  %5s  %s\n", (int)width, "NAME", "STATE", "TOOLS", "SERVER");
    for (guint i = 0; i < statuses->len; i++)
        print_row(statuses->pdata[i], (int)width);
}
