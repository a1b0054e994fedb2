#include "cli/backend_table.h"

#include "base/log.h"
#include "config/secrets.h"

#include <stdio.h>
#include <string.h>

#define STDERR_LINES 5
#define STDERR_LINE_CHARS 200
#define TROUBLES_SHOWN 5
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

static char *describe_age(gint64 at) {
    gint64 age = MAX(g_get_real_time() - at, 0);
    return age < G_TIME_SPAN_MINUTE    ? g_strdup_printf("%d s ago", (int)(age / G_TIME_SPAN_SECOND))
           : age < G_TIME_SPAN_HOUR    ? g_strdup_printf("%d min ago", (int)(age / G_TIME_SPAN_MINUTE))
           : age < 2 * G_TIME_SPAN_DAY ? g_strdup_printf("%d h ago", (int)(age / G_TIME_SPAN_HOUR))
                                       : g_strdup_printf("%d days ago", (int)(age / G_TIME_SPAN_DAY));
}

static void print_troubles(const GPtrArray *troubles) {
    for (guint i = 0; i < MIN(troubles->len, TROUBLES_SHOWN); i++) {
        const StoredStatus *trouble = troubles->pdata[i];
        g_autofree char *age = describe_age(trouble->updated_at);
        g_autofree char *line = g_strconcat(trouble->state, " for user ", trouble->user, ", ", age,
                                            trouble->error ? ": " : NULL, trouble->error, NULL);
        g_autofree char *printable = text_printable(line);
        printf("    %s\n", printable);
        if (i == 0)
            backend_table_print_stderr(trouble->stderr_tail, "    ");
    }
    if (troubles->len > TROUBLES_SHOWN)
        printf("    and for %u more users\n", troubles->len - TROUBLES_SHOWN);
}

static void print_row(const Status *status, int name_width) {
    g_autofree char *target = secrets_safe_target(status->spec);
    g_autofree char *shown_target = text_printable(target);
    g_autofree char *origin = describe_origin(status);
    bool listed = status->server && status->server->listing;
    g_autofree char *count = listed ? g_strdup_printf("%zu", status_tool_count(status)) : g_strdup("-");
    g_autofree char *age = status->seen_at ? describe_age(status->seen_at) : g_strdup("-");
    printf("%-*s  %-13s  %5s  %-12s  %s (%s)\n", name_width, status->spec->id,
           status_state_name(status->state), count, age, shown_target, origin);
    bool has_error = status->error && !status->for_some;
    if (has_error) {
        g_autofree char *error = text_printable(status->error);
        printf("    error: %s\n", error);
    }
    if (has_error || status->state == STATUS_STARTING)
        backend_table_print_stderr(status->stderr_tail, "    ");
    if (status->troubles)
        print_troubles(status->troubles);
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
    printf("%-*s  %-13s  %5s  %-12s  %s\n", (int)width, "NAME", "STATE", "TOOLS", "SEEN", "SERVER");
    for (guint i = 0; i < statuses->len; i++)
        print_row(statuses->pdata[i], (int)width);
}
