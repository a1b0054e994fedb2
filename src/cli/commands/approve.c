/* `switchboard mcp approve` */
#include "base/json/writer.h"
#include "base/text.h"
#include "cli/command.h"
#include "review/diff.h"
#include "review/report.h"
#include "review/verdicts.h"

#include <stdio.h>
#include <unistd.h>

/* One version that waits for its owner. */
typedef struct {
    const ReviewedBackend *backend;
    char *id, *name, *hash, *reason, *diff;
} Held;

static void held_clear(void *data) {
    Held *self = data;
    g_free(self->id);
    g_free(self->name);
    g_free(self->hash);
    g_free(self->reason);
    g_free(self->diff);
}

static BackendKey key_of(const ReviewedBackend *backend) {
    return (BackendKey){.definition = backend->definition, .user = backend->user};
}

/* Against the version last served, and not one that was itself held. */
static char *diff_of(Sql *sql, const BackendKey *key, const StoredReview *review) {
    bool changed = review->baseline.served && !g_str_equal(review->baseline.hash, review->hash);
    g_autofree char *before = changed ? review_body(sql, key, review->name, true) : NULL;
    g_autofree char *after = review_body(sql, key, review->name, false);
    return diff_definitions(span_of(before), span_of(after));
}

typedef struct {
    char *const *names; /* of tools and servers; NULL for all */
    bool instructions;  /* a server's instructions alone, and none of its tools */
} Selection;

/* A tool whose definition is malformed cannot be approved. */
static void find_held(Sql *sql, const ReviewedBackend *backend, Selection selection, GArray *found) {
    char *const *names = selection.names;
    BackendKey key = key_of(backend);
    g_autoptr(GHashTable) reviews = reviews_get(sql, &key);
    g_autoptr(GPtrArray) listed = verdicts_listed(reviews);
    for (guint i = 0; i < listed->len; i++) {
        const StoredReview *review = listed->pdata[i];
        g_autofree char *id = verdict_subject(backend->server_id, review->name);
        if (!verdict_status(review) || review->status == TOOL_BROKEN ||
            (selection.instructions && *review->name) ||
            (names && !list_has(names, id) && !list_has(names, backend->server_id)))
            continue;
        Held held = {backend,
                     g_steal_pointer(&id),
                     g_strdup(review->name),
                     g_strdup(review->hash),
                     g_strdup(verdict_reason(review)),
                     diff_of(sql, &key, review)};
        g_array_append_val(found, held);
    }
}

static bool check_names(char *const *names, const GArray *found, GError **error) {
    for (; names && *names; names++) {
        bool matched = false;
        for (guint i = 0; i < found->len; i++) {
            const Held *held = &g_array_index(found, Held, i);
            matched |= g_str_equal(held->id, *names) || g_str_equal(held->backend->server_id, *names);
        }
        if (!matched)
            return fail(error, SB_ERROR_NOT_FOUND,
                        "nothing of \"%s\" is held; `switchboard mcp approve` lists what is", *names);
    }
    return true;
}

static void print_held(const GArray *found) {
    for (guint i = 0; i < found->len; i++) {
        const Held *held = &g_array_index(found, Held, i);
        const char *user = held->backend->user;
        g_autofree char *line = g_strconcat(held->id, *held->name ? "" : " (its instructions)",
                                            user ? " for " : "", user ? user : "", ": ", held->reason, NULL);
        g_autofree char *printable = text_printable(line);
        printf("%s\n%s\n", printable, held->diff);
    }
}

static void print_json(const GArray *found, bool approved) {
    g_autoptr(GString) out = g_string_new("[");
    for (guint i = 0; i < found->len; i++) {
        const Held *held = &g_array_index(found, Held, i);
        write_object(out, NULL);
        write_string(out, "tool_id", held->id);
        write_string(out, "user", held->backend->user);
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

static void record_approval(Sql *sql, const Held *held) {
    g_autoptr(GString) details = g_string_new("{");
    write_string(details, "version", held->hash);
    write_string(details, "user", held->backend->user);
    write_object_end(details);
    audit_log_add(sql, &(AuditRecord){.action = *held->name ? "approve.tool" : "approve.instructions",
                                      .target = held->id,
                                      .details = details->str});
}

static bool approve(Store *store, const GArray *found, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    for (guint i = 0; i < found->len; i++) {
        const Held *held = &g_array_index(found, Held, i);
        BackendKey key = key_of(held->backend);
        if (!review_approve(sql, &key, held->name, held->hash))
            sql_fail(sql, STORE_ERROR_INVALID,
                     "a definition changed again just now, so nothing was approved");
        record_approval(sql, held);
    }
    return sql_finish(sql, error);
}

static GArray *read_held(Service *service, Selection selection, GPtrArray **backends, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(service->ingest);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Held));
    g_array_set_clear_func(found, held_clear);
    g_autoptr(Sql) sql = store_snapshot(service->store);
    *backends = report_backends(sql, catalog);
    for (guint i = 0; i < (*backends)->len; i++)
        find_held(sql, (*backends)->pdata[i], selection, found);
    return sql_finish(sql, error) && check_names(selection.names, found, error) ? g_steal_pointer(&found)
                                                                                : NULL;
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
    g_autoptr(GPtrArray) backends = NULL;
    g_autoptr(GArray) found =
        service ? read_held(service, (Selection){names, instructions}, &backends, error) : NULL;
    if (!found)
        return false;

    bool approving = names && !dry_run;
    if (!invocation->json)
        print_held(found);
    if (approving && !((yes || invocation->json || confirm(error)) && approve(service->store, found, error)))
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
