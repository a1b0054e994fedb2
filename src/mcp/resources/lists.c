#include "mcp/resources/lists.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "store/tables/ephemeral.h"

#define KIND "offers"
#define KEPT_SECONDS 86400
#define WAIT_SECONDS 5
#define MAX_THREADS 16
#define MAX_PAGES 1000
#define MAX_LIST_BYTES (8 << 20) /* of one backend */

typedef struct {
    Service *service;
    const Scope *scope;
    const ListKind *kind;
    GStrv lists;        /* one for each server; a thread has those that it takes */
    atomic_size_t next; /* the server to take */
    Cancel over;        /* all have answered, or time is up */
} Gathering;

bool server_has_capability(const Server *server, const char *capability) {
    return server->listing && listing_offers(server->listing, capability);
}

static Message *fetch_page(Gathering *self, const Server *server, const char *cursor) {
    g_autoptr(GString) params = g_string_new("{");
    write_span(params, "cursor", span_of(cursor));
    write_object_end(params);
    Call call = {.method = self->kind->method,
                 .params = span_of(params->str),
                 .repeatable = true,
                 .cancel = &self->over};
    g_autoptr(GError) error = NULL;
    Message *response =
        backends_call(self->service->backends, server->spec, self->scope->caller.user, &call, &error);
    if (!response)
        log_debug("%s of '%s': %s", self->kind->method, server->spec->id, error->message);
    return response;
}

/* NULL if it could not be read whole. */
static char *fetch(Gathering *self, const Server *server) {
    g_autoptr(GString) list = g_string_new("[");
    g_autoptr(GHashTable) cursors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char *cursor = NULL; g_hash_table_size(cursors) < MAX_PAGES && list->len < MAX_LIST_BYTES;) {
        g_autoptr(Message) response = fetch_page(self, server, cursor);
        if (!response || (response->error.data && message_error_code(response) != RPC_METHOD_NOT_FOUND))
            return NULL;
        for (SpanIter it = span_iter(span_get(response->result, self->kind->member)); span_next(&it);)
            write_span(list, NULL, it.value);
        Span next = span_get(response->result, "nextCursor");
        if (span_type(next) != SPAN_STRING)
            break;
        cursor = span_dup(next);
        if (!g_hash_table_add(cursors, cursor))
            break;
    }
    return g_string_free(g_string_append_c(g_steal_pointer(&list), ']'), FALSE);
}

static bool is_worth_asking(const Gathering *self, const Server *server, bool kept) {
    switch (backends_state(self->service->backends, server->spec, self->scope->caller.user)) {
    case BACKEND_UP:
        return true;
    case BACKEND_DOWN:
    case BACKEND_SIGN_IN:
        return false;
    default:
        return !kept || server->spec->transport != TRANSPORT_STDIO;
    }
}

static char *list_of(Gathering *self, const Server *server) {
    const ServerSpec *spec = server->spec;
    const char *user = spec->shared ? NULL : self->scope->caller.user;
    g_autofree char *name =
        g_strjoin(" ", self->kind->member, spec->definition, server->listing->content_hash, user, NULL);
    g_autofree char *kept = ephemeral_get(self->service->store, KIND, name);
    char *fresh = is_worth_asking(self, server, kept) ? fetch(self, server) : NULL;
    EphemeralOptions expiry = {
        .kind = KIND, .seconds = KEPT_SECONDS, .owner = {spec->definition, user, spec->registration}};
    if (fresh && g_strcmp0(fresh, kept) != 0)
        ephemeral_put(self->service->store, &expiry, &(EphemeralEntry){name, fresh}, 1, NULL);
    return fresh ? fresh : g_steal_pointer(&kept);
}

static void work(void *data) {
    Gathering *self = data;
    size_t i = 0;
    do
        i = atomic_fetch_add(&self->next, 1);
    while (!server_has_capability(self->scope->servers[i], self->kind->capability));
    self->lists[i] = list_of(self, self->scope->servers[i]);
}

GStrv lists_gather(Service *service, const Scope *scope, const ListKind *kind, Cancel *cancel) {
    Gathering self = {service, scope, kind, g_new0(char *, scope->count + 1), .over = CANCEL_INIT};
    g_auto(CancelWatch) watch = {0};
    cancel_chain(cancel, &watch, &self.over);
    ThreadPool *threads = thread_pool_new(MAX_THREADS);
    for (size_t i = 0; i < scope->count; i++)
        if (server_has_capability(scope->servers[i], kind->capability) &&
            !thread_pool_push(threads, work, &self, NULL))
            work(&self);
    thread_pool_wait(threads, deadline_in(WAIT_SECONDS));
    cancel_request(&self.over);
    thread_pool_free(threads);
    for (size_t i = 0; i < scope->count; i++)
        if (!self.lists[i])
            self.lists[i] = g_strdup("[]");
    return self.lists;
}
