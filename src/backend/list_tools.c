/* Reading a backend's whole list of tools. */
#include "backend/param_headers.h"
#include "backend/pool.h"
#include "base/bounds.h"
#include "base/json/writer.h"
#include "base/log.h"

#define MAX_PAGES 10000
#define MAX_BARREN_PAGES 100 /* in a row with no new tool: its cursors differ, but it is going round */
#define MAX_TOOLS 50000
#define MAX_READINGS 3
#define PAGE_SECONDS 60

typedef struct {
    BackendSession *session;
    GString *tools;
    GHashTable *names, *cursors;
} Pages;

static void pages_clear(Pages *self) {
    g_string_free(self->tools, TRUE);
    g_hash_table_unref(self->names);
    g_hash_table_unref(self->cursors);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pages, pages_clear)

static bool add_page(Pages *self, Span tools, GError **error) {
    if (span_type(tools) != SPAN_ARRAY && span_type(tools) != SPAN_NULL)
        return fail(error, SB_ERROR_FAILED, "its answer to tools/list has no list of tools");
    const BackendSession *session = self->session;
    bool uses_headers = session->kind == TRANSPORT_HTTP && session->revision == REVISION_MODERN;
    for (SpanIter it = span_iter(tools); span_next(&it);) {
        char *name = span_string(span_get(it.value, "name"));
        if (!name || !g_hash_table_add(self->names, name))
            continue;
        if (uses_headers && !param_headers_check(span_get(it.value, "inputSchema")))
            log_warn("%s: tool '%s' is left out, because it misuses x-mcp-header", session->setup.spec->id,
                     name);
        else
            write_span(self->tools, NULL, it.value);
    }
    if (g_hash_table_size(self->names) > MAX_TOOLS || self->tools->len > MAX_MESSAGE_BYTES ||
        g_hash_table_size(self->cursors) >= MAX_PAGES)
        return fail(error, SB_ERROR_LIMIT, "its listing is past the limit of %d tools, %d pages or %d MB",
                    MAX_TOOLS, MAX_PAGES, MAX_MESSAGE_BYTES >> 20);
    return true;
}

static bool read_pages(Pages *self, Cancel *cancel, Failure *failure, GError **error) {
    g_autoptr(GString) params = g_string_new("{}");
    for (int barren = 0;;) {
        guint known = g_hash_table_size(self->names);
        Call call = {.method = "tools/list", .params = span_of(params->str), .cancel = cancel};
        g_autoptr(Message) response = session_ask(self->session, &call, PAGE_SECONDS, failure, error);
        if (!response)
            return false;
        if (response->error.data) {
            bool declared = span_get(span_of(self->session->capabilities), "tools").data;
            g_autofree char *text = span_string(span_get(response->error, "message"));
            return (!declared && message_error_code(response) == RPC_METHOD_NOT_FOUND) ||
                   fail(error, SB_ERROR_FAILED, "it refused tools/list: %s", text ? text : "no reason given");
        }
        if (!add_page(self, span_get(response->result, "tools"), error))
            return false;
        Span cursor = span_get(response->result, "nextCursor");
        barren = g_hash_table_size(self->names) > known ? 0 : barren + 1;
        if (span_type(cursor) <= SPAN_NULL || barren == MAX_BARREN_PAGES ||
            !g_hash_table_add(self->cursors, g_compute_checksum_for_string(G_CHECKSUM_SHA256, cursor.data,
                                                                           (gssize)cursor.size)))
            return true;
        g_string_printf(params, "{\"cursor\":%.*s}", SPAN_ARG(cursor));
    }
}

typedef struct {
    Cancel *cancel;
    ToolList *listed;
    bool personal; /* the user was signed in at the start; a sign-out meanwhile must not make it public */
} Discovering;

static bool read_listing(BackendSession *session, const Discovering *discovering, Failure *failure,
                         GError **error) {
    g_auto(Pages) pages = {session, g_string_new("["),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!read_pages(&pages, discovering->cancel, failure, error))
        return false;
    BackendKey key = grant_key(session->setup.spec, session->setup.user);
    tool_list_clear(discovering->listed);
    *discovering->listed = (ToolList){.instructions = g_strdup(session->instructions),
                                      .capabilities = g_strdup(session->capabilities),
                                      .server_info = g_strdup(session->server_info),
                                      .revision = g_strdup(revision_name(session->revision)),
                                      .tools = g_strconcat(pages.tools->str, "]", NULL),
                                      .personal = discovering->personal ||
                                                  (key.user && grant_cache_has(session->setup.grants, &key))};
    return true;
}

/* Pages are no snapshot, so a listing during which the tools changed is read again. */
static bool attempt_listing(BackendSession *session, void *data, Failure *failure, GError **error) {
    for (int readings = 1;; readings++) {
        int changes = session->changes;
        if (!read_listing(session, data, failure, error))
            return false;
        if (session->changes == changes || readings == MAX_READINGS)
            return true;
    }
}

/* A sound connection has no error of its own, and a caller should still learn why there are no tools. */
static void keep_cause(PoolEntry *entry, const GError *cause) {
    LOCK(&entry->pool->lock);
    if (!entry->error)
        entry->error = g_error_copy(cause);
}

bool backends_list_tools(Backends *self, const ServerSpec *spec, const char *user, Cancel *cancel,
                         ToolList *listed, GError **error) {
    g_autoptr(PoolEntry) entry = pool_entry(self, spec, user, error);
    if (!entry)
        return false;
    g_auto(StartPermit) permit = {0};
    bool starts_process = spec->argv && backends_state(self, spec, user) != BACKEND_UP;
    if (starts_process && !start_permit_take(&self->limiter, &permit, cancel))
        return fail(error, SB_ERROR_CANCELLED, "cancelled");
    *listed = (ToolList){0};
    BackendKey key = grant_key(spec, user);
    Discovering discovering = {cancel, listed, key.user && grant_cache_has(self->grants, &key)};
    GError *cause = NULL;
    if (pool_entry_run(entry, &(Work){false, true, cancel, attempt_listing, &discovering}, &cause))
        return true;
    if (!cancel_requested(cancel))
        keep_cause(entry, cause);
    g_propagate_error(error, cause);
    return false;
}

void tool_list_clear(ToolList *self) {
    g_free(self->instructions);
    g_free(self->capabilities);
    g_free(self->server_info);
    g_free(self->revision);
    g_free(self->tools);
    *self = (ToolList){0};
}
