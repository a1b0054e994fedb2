#include "backend/pages.h"

#include "backend/param_headers.h"
#include "base/json/writer.h"
#include "base/log.h"

#define MAX_PAGES 10000
#define MAX_ITEMS 50000
#define PAGE_SECONDS 60
/* Since the last new item. A server that filters after paging sends long runs of empty pages. */
#define MAX_STALE_PAGES 100
#define MAX_EMPTY_PAGES 1000

typedef struct {
    BackendSession *session;
    const ListKind *kind;
    GString *items;
    GHashTable *keys, *cursors;
    guint count, stale, empty; /* pages */
    guint keyless;             /* items */
    bool partial;
} Pages;

static void pages_clear(Pages *self) {
    g_string_free(self->items, TRUE);
    g_hash_table_unref(self->keys);
    g_hash_table_unref(self->cursors);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pages, pages_clear)

static bool lists_tools(const Pages *self) {
    return g_str_equal(self->kind->member, LIST_TOOLS->member);
}

static void add_item(Pages *self, Span item) {
    const BackendSession *session = self->session;
    char *key = span_string(span_get(item, self->kind->key));
    self->keyless += !key;
    if (!key || !g_hash_table_add(self->keys, key))
        return;
    bool uses_headers =
        lists_tools(self) && session->kind == TRANSPORT_HTTP && session->revision == REVISION_MODERN;
    if (uses_headers && !param_headers_check(span_get(item, "inputSchema"))) {
        log_warn("%s: tool '%s' is left out, because it misuses x-mcp-header", session->setup.spec->id, key);
        self->partial = true;
    } else {
        write_span(self->items, NULL, item);
    }
}

static bool add_page(Pages *self, Span items, GError **error) {
    const ListKind *kind = self->kind;
    /* Stubs of the other lists answer {}. For tools that would wipe a good listing. */
    if (span_type(items) != SPAN_ARRAY && (span_is_given(items) || (!items.data && lists_tools(self))))
        return fail(error, SB_ERROR_FAILED, "its answer to %s has no list of %s", kind->method, kind->member);
    guint known = g_hash_table_size(self->keys);
    bool any = false;
    for (SpanIter it = span_iter(items); span_next(&it); any = true)
        add_item(self, it.value);
    if (g_hash_table_size(self->keys) > known)
        self->stale = self->empty = 0;
    else
        ++*(any ? &self->stale : &self->empty);
    if (g_hash_table_size(self->keys) > MAX_ITEMS || self->items->len > kind->max_bytes ||
        ++self->count > MAX_PAGES)
        return fail(error, SB_ERROR_LIMIT, "its listing is past the limit of %d %s, %d pages or %zu MB",
                    MAX_ITEMS, kind->member, MAX_PAGES, kind->max_bytes >> 20);
    return true;
}

/* A cursor may name a position that the server keeps, and so repeat while its pages bring new items. */
static bool goes_in_circles(Pages *self, Span cursor) {
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, cursor.data, (gssize)cursor.size);
    bool repeated = !g_hash_table_add(self->cursors, digest);
    return (repeated && self->stale + self->empty) || self->stale == MAX_STALE_PAGES ||
           self->empty == MAX_EMPTY_PAGES;
}

/* "No such method" means an empty list, unless the server has shown that it does have one. Many that declare
 * resources have no templates, so a declaration counts only for tools. */
static bool accept_refusal(const Pages *self, const Message *response, GError **error) {
    bool declared = lists_tools(self) && span_get(span_of(self->session->capabilities), "tools").data;
    g_autofree char *text = span_string(span_get(response->error, "message"));
    return (!declared && !self->count && message_error_code(response) == RPC_METHOD_NOT_FOUND) ||
           fail(error, SB_ERROR_FAILED, "it refused %s: %s", self->kind->method,
                text ? text : "no reason given");
}

static bool read_all(Pages *self, Cancel *cancel, Failure *failure, GError **error) {
    for (g_autoptr(GString) params = g_string_new("{}");;) {
        Call call = {.method = self->kind->method, .params = span_of(params->str), .cancel = cancel};
        g_autoptr(Message) response = session_request(self->session, &call, PAGE_SECONDS, failure, error);
        if (!response)
            return false;
        if (message_error_code(response) == RPC_UNSUPPORTED_VERSION &&
            self->session->kind == TRANSPORT_HTTP) {
            *failure = (Failure){FAILURE_SESSION, 400, false}; /* the status that it should have come with */
            return fail(error, SB_ERROR_UNAVAILABLE, "it no longer speaks %s",
                        revision_name(self->session->revision));
        }
        if (response->error.data)
            return accept_refusal(self, response, error);
        if (!add_page(self, span_get(response->result, self->kind->member), error))
            return false;
        Span cursor = span_get(response->result, "nextCursor");
        if (!span_is_given(cursor))
            return true;
        if (goes_in_circles(self, cursor)) {
            log_warn("%s: its %s may be incomplete: after %u items, its pages go on but bring nothing new",
                     self->session->setup.spec->id, self->kind->method, g_hash_table_size(self->keys));
            self->partial = true;
            return true;
        }
        g_string_printf(params, "{\"cursor\":%.*s}", SPAN_ARG(cursor));
    }
}

char *pages_read_telling(BackendSession *session, const ListKind *kind, Cancel *cancel, bool *partial,
                         Failure *failure, GError **error) {
    g_auto(Pages) pages = {session, kind, g_string_new("["),
                           .keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           .cursors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    if (!read_all(&pages, cancel, failure, error))
        return NULL;
    if (pages.keyless)
        log_warn("%s: %u items of its %s are left out, because they have no \"%s\"", session->setup.spec->id,
                 pages.keyless, kind->method, kind->key);
    *partial = pages.partial || pages.keyless;
    return g_strconcat(pages.items->str, "]", NULL);
}

char *pages_read(BackendSession *session, const ListKind *kind, Cancel *cancel, Failure *failure,
                 GError **error) {
    return pages_read_telling(session, kind, cancel, &(bool){false}, failure, error);
}
