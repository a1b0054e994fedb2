#include "mcp/request_table.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "mcp/limits.h"
#include "store/tables/ephemeral.h"
#include "store/watch.h"

#include <string.h>

#define FORWARDED_KIND "mail"
#define FORWARDED_SECONDS 10
/* Any caller can have a message passed on, and each replica reads them all at every notice. */
#define MAX_FORWARDED_TOGETHER_BYTES (32 << 20)
#define MAX_FORWARDED_ROWS 1000

struct RequestTable {
    Service *service;
    gint64 started_at;
    StoreWatch *watch; /* NULL unless it is replicated */
    Cancel closing, aborting;
    Budget budget;
    Quotas *quotas;

    pthread_mutex_t lock; /* guards the rest, and the `response` of each Expected */
    GQueue requests;
    GHashTable *expected; /* by its key */
    size_t counts[2];     /* by HostRequest.lasting, so that subscriptions cannot crowd out calls */
};

/* A host may escape a string differently the second time. */
static bool same_id(Span a, Span b) {
    if (span_type(a) != SPAN_STRING)
        return a.data && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
    g_autofree char *text = span_string(a);
    return span_is_string(b, text);
}

static bool cancel_here(RequestTable *self, const char *conversation, Span id) {
    LOCK(&self->lock);
    for (GList *link = self->requests.head; link; link = link->next) {
        HostRequest *request = link->data;
        if (g_strcmp0(request->peer.conversation, conversation) != 0 ||
            atomic_load(&request->answered_early) || !same_id(id, request->message->id))
            continue;
        atomic_store(&request->withdrawn, true);
        cancel_request(&request->cancel);
        return true;
    }
    return false;
}

/* No conversation holds a line break, so no id can make one pass for another. */
static char *key_of(const char *conversation, const char *id) {
    return g_strconcat(conversation, "\n", id, NULL);
}

static bool respond_here(RequestTable *self, const char *conversation, const Message *message) {
    g_autofree char *id = span_string(message->id);
    g_autofree char *key = key_of(conversation, id);
    LOCK(&self->lock);
    Expected *expected = g_hash_table_lookup(self->expected, key);
    if (!expected)
        return false;
    g_assert(!expected->response);
    g_hash_table_remove(self->expected, key);
    expected->response = message_new(span_of(message->text));
    cancel_request(&expected->settled);
    return true;
}

static bool deliver_here(RequestTable *self, const char *conversation, const Message *message) {
    return message->kind == MESSAGE_RESPONSE
               ? respond_here(self, conversation, message)
               : cancel_here(self, conversation, span_get(message->params, "requestId"));
}

/* With no sticky routing, the request may be running on any replica. */
static bool forward_message(RequestTable *self, const char *conversation, const Message *message) {
    if (strlen(message->text) > MAX_FORWARDED_MB << 20)
        return false;
    g_autoptr(GString) forwarded = g_string_new("{");
    write_string(forwarded, "to", conversation);
    write_span(forwarded, "message", span_of(message->text));
    write_object_end(forwarded);
    g_autofree char *name = random_token(12);
    g_autoptr(GError) error = NULL;
    EphemeralOptions options = {.kind = FORWARDED_KIND,
                                .seconds = FORWARDED_SECONDS,
                                .max_bytes = MAX_FORWARDED_TOGETHER_BYTES,
                                .max_rows = MAX_FORWARDED_ROWS,
                                .announce = true};
    if (!ephemeral_put(self->service->store, &options, &(EphemeralEntry){name, forwarded->str}, 1, &error))
        log_debug("cannot pass a message to other replicas: %s", error->message);
    return !error;
}

/* A forwarded message may be read more than once, which does no harm: ids are not used again within a
 * session. */
static void read_forwarded(const char *topic, void *data) {
    RequestTable *self = data;
    g_auto(GStrv) all_forwarded =
        g_str_equal(topic, FORWARDED_KIND) ? ephemeral_list(self->service->store, FORWARDED_KIND) : NULL;
    for (char **forwarded = all_forwarded; forwarded && *forwarded; forwarded++) {
        g_autofree char *conversation = span_string(span_get(span_of(*forwarded), "to"));
        g_autoptr(Message) message = message_new(span_get(span_of(*forwarded), "message"));
        deliver_here(self, conversation, message);
    }
}

Destination request_table_deliver(RequestTable *self, const char *conversation, const Message *message) {
    bool matters =
        message->kind == MESSAGE_RESPONSE || span_is_string(message->method, "notifications/cancelled");
    if (!matters || !conversation)
        return DELIVERED_NOWHERE;
    if (deliver_here(self, conversation, message))
        return DELIVERED_HERE;
    return self->watch && forward_message(self, conversation, message) ? PASSED_TO_REPLICAS
                                                                       : DELIVERED_NOWHERE;
}

RequestTable *request_table_new(Service *service, bool replicated) {
    RequestTable *self = g_new(RequestTable, 1);
    *self = (RequestTable){.service = service,
                           .started_at = g_get_monotonic_time(),
                           .quotas = quotas_new(),
                           .closing = CANCEL_INIT,
                           .aborting = CANCEL_INIT,
                           .expected = g_hash_table_new(g_str_hash, g_str_equal),
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    if (replicated)
        self->watch = store_watch(service->store, read_forwarded, self);
    return self;
}

void request_table_free(RequestTable *self) {
    g_clear_pointer(&self->watch, store_watch_stop);
    g_assert(!self->requests.length && !g_hash_table_size(self->expected) &&
             !atomic_load(&self->budget.held));
    g_hash_table_unref(self->expected);
    quotas_free(self->quotas);
    g_free(self);
}

Service *request_table_service(const RequestTable *self) {
    return self->service;
}

Budget *request_table_budget(RequestTable *self) {
    return &self->budget;
}

gint64 request_table_started_at(const RequestTable *self) {
    return self->started_at;
}

#define TOO_MANY_REQUESTS "The limit of " G_STRINGIFY(MAX_CALLS_IN_FLIGHT) " requests in flight is reached. "

/* Gives the reason if it cannot. */
static const char *make_room_locked(RequestTable *self, HostRequest *request, size_t size) {
    if (cancel_requested(&self->aborting))
        return "Switchboard is shutting down. The request was not run.";
    if (self->counts[request->lasting] >= MAX_CALLS_IN_FLIGHT)
        return TOO_MANY_REQUESTS "This one was not run; send it again shortly.";
    if (!reservation_resize(&request->memory, size))
        return "Requests and unread replies have reached the limit on memory. This one was not run; send it "
               "again shortly.";
    return NULL;
}

bool request_table_take_share(RequestTable *self, Share *share, const Identity *identity, bool lasting,
                              GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(self->service->ingest);
    return share_take(share, self->quotas, identity, &catalog->config->settings, lasting, error);
}

bool request_table_enter(RequestTable *self, HostRequest *request) {
    g_assert(!request->in_flight);
    g_autoptr(GError) error = NULL;
    if (!request_table_take_share(self, &request->share, request->peer.identity, request->lasting, &error))
        return request_reject(request, 429, RPC_INTERNAL_ERROR, error->message, (Span){0});
    size_t size = strlen(request->message->text);
    request->memory = (Reservation){.budget = &self->budget};
    LOCK(&self->lock);
    const char *obstacle = make_room_locked(self, request, size);
    if (obstacle)
        return request_reject(request, 503, RPC_INTERNAL_ERROR, obstacle, (Span){0});
    g_queue_push_tail_link(&self->requests, &request->link);
    self->counts[request->lasting]++;
    request->in_flight = true;
    return true;
}

void request_table_leave(RequestTable *self, HostRequest *request) {
    share_clear(&request->share);
    if (!request->in_flight)
        return;
    LOCK(&self->lock);
    g_assert(self->counts[request->lasting] > 0);
    g_assert(self->counts[false] + self->counts[true] == self->requests.length);
    g_queue_unlink(&self->requests, &request->link);
    self->counts[request->lasting]--;
    reservation_clear(&request->memory);
    request->in_flight = false;
}

void request_table_expect(RequestTable *self, Expected *expected, const char *conversation, const char *id) {
    *expected = (Expected){.settled = CANCEL_INIT, .table = self, .key = key_of(conversation, id)};
    LOCK(&self->lock);
    bool is_new = g_hash_table_insert(self->expected, expected->key, expected);
    g_assert(is_new);
}

static Message *stop_expecting(Expected *self) {
    LOCK(&self->table->lock);
    g_hash_table_remove(self->table->expected, self->key);
    return g_steal_pointer(&self->response);
}

Message *expected_wait(Expected *self, Deadline deadline) {
    cancel_sleep(&self->settled, deadline);
    return stop_expecting(self);
}

void expected_clear(Expected *self) {
    g_autoptr(Message) unread = self->key ? stop_expecting(self) : NULL;
    g_clear_pointer(&self->key, g_free);
}

void request_table_close(RequestTable *self) {
    cancel_request(&self->closing);
}

Cancel *request_table_closing(RequestTable *self) {
    return &self->closing;
}

Cancel *request_table_aborting(RequestTable *self) {
    return &self->aborting;
}

void request_table_abort(RequestTable *self) {
    request_table_close(self);
    cancel_request(&self->aborting);
    LOCK(&self->lock);
    for (GList *link = self->requests.head; link; link = link->next)
        cancel_request(&((HostRequest *)link->data)->cancel);
}
