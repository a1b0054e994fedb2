#include "mcp/subscription.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/request_table.h"
#include "mcp/resources/lists.h"
#include "mcp/tools/exposed.h"
#include "store/watch.h"

static const struct {
    Change change;
    const char *capability, *filter, *method;
} kinds[] = {
    {CHANGE_TOOLS, "tools", "toolsListChanged", "notifications/tools/list_changed"},
    {CHANGE_RESOURCES, "resources", "resourcesListChanged", "notifications/resources/list_changed"},
    {CHANGE_PROMPTS, "prompts", "promptsListChanged", "notifications/prompts/list_changed"},
};

const char *change_method(Change change) {
    size_t i = 0;
    while (kinds[i].change != change)
        i++;
    return kinds[i].method;
}

/* Text that changes whenever a list of that kind may have, without asking any backend for the list. */
static char *describe_list(const Scope *scope, size_t kind) {
    if (kinds[kind].change == CHANGE_TOOLS) {
        char digest[HASH_SIZE];
        exposed_digest(scope, digest);
        return g_strdup(digest);
    }
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < scope->count; i++) {
        const Server *server = scope->servers[i];
        if (server->listing && listing_offers(server->listing, kinds[kind].capability))
            g_string_append_printf(text, "%s %s\n", server->spec->fingerprint, server->listing->content_hash);
    }
    return g_string_free(text, FALSE);
}

/* Hears of lists that came late, and ends the follower's wait for a new catalog when one has. */
typedef struct {
    pthread_mutex_t lock;
    bool heard;
    Cancel *waiting; /* or NULL */
} Bell;

static void ring(const char *topic, void *data) {
    Bell *self = data;
    if (!g_str_equal(topic, LATE_LISTS))
        return;
    LOCK(&self->lock);
    self->heard = true;
    if (self->waiting)
        cancel_request(self->waiting);
}

/* Whether it has rung since the last call. */
static bool bell_set(Bell *self, Cancel *waiting) {
    LOCK(&self->lock);
    bool heard = self->heard;
    self->heard = false;
    self->waiting = waiting;
    return heard;
}

/* True if a list has come late; else the catalog has changed, or `until` was requested. */
static bool wait_for_news(Service *service, const Scope *seen, Bell *bell, Cancel *until) {
    Cancel woken = CANCEL_INIT;
    g_auto(CancelWatch) watch = {0};
    cancel_chain(until, &watch, &woken);
    bool heard = bell_set(bell, &woken);
    if (!heard)
        ingest_wait(service->ingest, seen->catalog, NO_DEADLINE, &woken);
    return bell_set(bell, NULL) || heard;
}

static bool any_is_new(char *const *late, char *const *known, const Scope *scope, const char *capability) {
    for (; late && *late; late++)
        if (!list_has(known, *late) && late_list_concerns(*late, scope, capability))
            return true;
    return false;
}

static void follow_from(Service *service, Scope *start, Cancel *until,
                        void (*changed)(Change change, void *data), void *data) {
    g_autoptr(Scope) seen = start;
    g_auto(GStrv) known = g_new0(char *, 1);
    Bell bell = {.lock = PTHREAD_MUTEX_INITIALIZER};
    g_autoptr(StoreWatch) watch = store_watch(service->store, ring, &bell);
    for (;;) {
        bool heard = wait_for_news(service, seen, &bell, until);
        if (cancel_requested(until))
            return;
        GStrv late = heard ? ephemeral_list(service->store, LATE_LISTS) : NULL;
        Scope *now = service_scope(service, &seen->caller);
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
            g_autofree char *before = describe_list(seen, i);
            g_autofree char *after = describe_list(now, i);
            if (!g_str_equal(before, after) || any_is_new(late, known, now, kinds[i].capability))
                changed(kinds[i].change, data);
        }
        if (late) {
            g_strfreev(known);
            known = late;
        }
        scope_free(seen);
        seen = now;
    }
}

void changes_follow(Service *service, const Caller *caller, Cancel *until,
                    void (*changed)(Change change, void *data), void *data) {
    follow_from(service, service_scope(service, caller), until, changed, data);
}

typedef struct {
    HostRequest *request;
    unsigned granted;
} Subscription;

static void write_tag(const HostRequest *request, GString *out) {
    write_object(out, "_meta");
    write_span(out, META_SUBSCRIPTION, request->message->id);
    write_object_end(out);
}

/* Takes `params`, an open object. */
static void send_tagged(const HostRequest *request, const char *method, GString *params) {
    write_tag(request, params);
    write_object_end(params);
    g_autoptr(GString) line = message_request((Span){0}, method, span_of(params->str));
    request->peer.send(line, SEND_OR_WAIT, request->peer.data);
    g_string_free(params, TRUE);
}

static void notify(Change change, void *data) {
    const Subscription *self = data;
    if (self->granted & change)
        send_tagged(self->request, change_method(change), g_string_new("{"));
}

static void acknowledge(Subscription *self, Span wanted) {
    GString *params = g_string_new("{\"notifications\":{");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!span_is_true(span_get(wanted, kinds[i].filter)))
            continue;
        self->granted |= kinds[i].change;
        write_bool(params, kinds[i].filter, true);
    }
    write_object_end(params);
    send_tagged(self->request, "notifications/subscriptions/acknowledged", params);
}

bool subscription_listen(HostRequest *request, GString *out) {
    Span wanted = request_param(request, "notifications");
    if (span_type(wanted) != SPAN_OBJECT)
        return request_fail(request, RPC_INVALID_PARAMS,
                            "subscriptions/listen needs a `notifications` object");
    if (!request->peer.send)
        return request_reject(request, 406, RPC_INVALID_REQUEST, "Accept must allow text/event-stream",
                              (Span){0});
    Subscription self = {request, 0};
    /* Taken first, so that no change after the acknowledgement is missed. */
    Scope *start = service_scope(request->service, &request->peer.identity->caller);
    acknowledge(&self, wanted);
    g_auto(CancelWatch) closing = {0};
    cancel_chain(request_table_closing(request->requests), &closing, &request->cancel);
    follow_from(request->service, start, &request->cancel, notify, &self);
    write_string(out, "resultType", "complete");
    write_tag(request, out);
    return true;
}

static void notify_unasked(Change change, void *data) {
    const Peer *peer = &((HostRequest *)data)->peer;
    g_autoptr(GString) line = message_request((Span){0}, change_method(change), (Span){0});
    peer->send(line, SEND_OR_WAIT, peer->data);
}

static void stream_changes(HostRequest *request, const char *digest) {
    Scope *start = service_scope(request->service, &request->peer.identity->caller);
    /* It may have listed before this stream was open, or have lost an earlier one. */
    char current[HASH_SIZE];
    exposed_digest(start, current);
    if (g_strcmp0(digest, current) != 0)
        notify_unasked(CHANGE_TOOLS, request);
    g_auto(CancelWatch) closing = {0};
    g_auto(CancelWatch) gone = {0};
    cancel_chain(request_table_closing(request->requests), &closing, &request->cancel);
    cancel_chain(request->peer.hangup, &gone, &request->cancel);
    follow_from(request->service, start, &request->cancel, notify_unasked, request);
}

GString *subscription_stream(RequestTable *requests, const Peer *peer, const char *digest,
                             void (*opened)(void *peer_data), int *status) {
    /* It stands in the table as a request with no id, to count toward the limit on subscriptions. */
    HostRequest *request =
        request_new(requests, request_table_service(requests), peer, message_new(span_of("{}")));
    request->lasting = true;
    if (request_table_enter(requests, request)) {
        opened(peer->data);
        stream_changes(request, digest);
    }
    request_table_leave(requests, request);
    GString *refusal = g_steal_pointer(&request->refusal);
    *status = request->status;
    request_free(request);
    return refusal;
}
