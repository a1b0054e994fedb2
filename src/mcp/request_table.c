#include "mcp/request_table.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "mcp/limits.h"
#include "store/tables/ephemeral.h"
#include "store/watch.h"

#include <string.h>

#define FORWARDED_KIND "mail"
#define FORWARDED_SECONDS 10
#define MAX_FORWARDED_BYTES (1 << 20)

/* On the stack of the thread that asks. */
struct Question {
    const char *id;
    Message *answer;
    Cancel settled;
};

struct RequestTable {
    Service *service;
    gint64 started_at;
    StoreWatch *watch; /* NULL unless it is replicated */
    Cancel closing;
    Budget budget;

    pthread_mutex_t lock; /* guards the rest, and the `question` of each request */
    GQueue requests;
    size_t counts[2]; /* by HostRequest.lasting, so that subscriptions cannot crowd out calls */
    bool aborted;
};

/* A host may escape a string differently the second time. */
static bool same_id(Span a, Span b) {
    if (span_type(a) != SPAN_STRING)
        return a.data && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
    g_autofree char *text = span_string(a);
    return span_is_string(b, text);
}

/* Whether the message was for this request. */
static bool offer(HostRequest *request, const Message *message, Span cancelled_id) {
    if (same_id(cancelled_id, request->message->id)) {
        atomic_store(&request->withdrawn, true);
        cancel_request(&request->cancel);
        return true;
    }
    Question *question = request->question;
    if (message->kind != MESSAGE_RESPONSE || !question || !span_is_string(message->id, question->id))
        return false;
    if (!question->answer)
        question->answer = message_new(span_of(message->text));
    cancel_request(&question->settled);
    return true;
}

static bool deliver_here(RequestTable *self, const char *conversation, const Message *message) {
    Span cancelled_id =
        message->kind == MESSAGE_NOTIFICATION ? span_get(message->params, "requestId") : (Span){0};
    LOCK(&self->lock);
    for (GList *link = self->requests.head; link; link = link->next) {
        HostRequest *request = link->data;
        if (g_strcmp0(request->peer.conversation, conversation) == 0 && offer(request, message, cancelled_id))
            return true;
    }
    return false;
}

/* With no sticky routing, the request may be running on any replica. */
static void forward_message(RequestTable *self, const char *conversation, const Message *message) {
    g_autoptr(GString) forwarded = g_string_new("{");
    write_string(forwarded, "to", conversation);
    write_span(forwarded, "message", span_of(message->text));
    write_object_end(forwarded);
    g_autofree char *name = random_token(12);
    g_autoptr(GError) error = NULL;
    EphemeralOptions expiry = {.kind = FORWARDED_KIND, .seconds = FORWARDED_SECONDS, .announce = true};
    if (forwarded->len <= MAX_FORWARDED_BYTES &&
        !ephemeral_put(self->service->store, &expiry, &(EphemeralEntry){name, forwarded->str}, 1, &error))
        log_debug("cannot pass a host's message to other replicas: %s", error->message);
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

void request_table_deliver(RequestTable *self, const char *conversation, const Message *message) {
    bool matters =
        message->kind == MESSAGE_RESPONSE || span_is_string(message->method, "notifications/cancelled");
    if (matters && conversation && !deliver_here(self, conversation, message) && self->watch)
        forward_message(self, conversation, message);
}

RequestTable *request_table_new(Service *service, bool replicated) {
    RequestTable *self = g_new(RequestTable, 1);
    *self = (RequestTable){.service = service,
                           .started_at = g_get_monotonic_time(),
                           .closing = CANCEL_INIT,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    if (replicated)
        self->watch = store_watch(service->store, read_forwarded, self);
    return self;
}

void request_table_free(RequestTable *self) {
    g_clear_pointer(&self->watch, store_watch_stop);
    g_assert(!self->requests.length && !atomic_load(&self->budget.held));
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
    if (self->aborted)
        return "Switchboard is shutting down. The request was not run.";
    if (self->counts[request->lasting] >= MAX_CALLS_IN_FLIGHT)
        return TOO_MANY_REQUESTS "This one was not run; send it again shortly.";
    if (!reservation_resize(&request->memory, size))
        return "Requests and unread replies have reached the limit on memory. This one was not run; send it "
               "again shortly.";
    return NULL;
}

bool request_table_enter(RequestTable *self, HostRequest *request) {
    g_assert(!request->in_flight);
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
    if (!request->in_flight)
        return;
    LOCK(&self->lock);
    g_assert(!request->question && self->counts[request->lasting] > 0);
    g_assert(self->counts[false] + self->counts[true] == self->requests.length);
    g_queue_unlink(&self->requests, &request->link);
    self->counts[request->lasting]--;
    reservation_clear(&request->memory);
    request->in_flight = false;
}

static void set_question(RequestTable *self, HostRequest *request, Question *question) {
    LOCK(&self->lock);
    g_assert(request->in_flight && !request->question != !question);
    request->question = question;
}

static void withdraw_question(const Peer *peer, Span id) {
    g_autofree char *params = g_strdup_printf("{\"requestId\":%.*s}", SPAN_ARG(id));
    g_autoptr(GString) line = message_request((Span){0}, "notifications/cancelled", span_of(params));
    peer->send(line, SEND_OR_WAIT, peer->data);
}

Message *request_table_ask(RequestTable *self, HostRequest *request, const char *method, Span params,
                           Deadline deadline, GError **error) {
    const Peer *peer = &request->peer;
    g_autofree char *id = random_token(12);
    g_autofree char *quoted_id = g_strconcat("\"", id, "\"", NULL);
    Question question = {.id = id, .settled = CANCEL_INIT};
    g_auto(CancelWatch) cancelled = {0};
    g_auto(CancelWatch) closing = {0};
    g_auto(CancelWatch) gone = {0};
    cancel_chain(&request->cancel, &cancelled, &question.settled);
    cancel_chain(&self->closing, &closing, &question.settled);
    cancel_chain(peer->hangup, &gone, &question.settled);

    /* Before it is sent, since the answer may be read before `send` returns. */
    set_question(self, request, &question);
    g_autoptr(GString) line = message_request(span_of(quoted_id), method, params);
    bool sent = !cancel_requested(&question.settled) && peer->send(line, SEND_OR_WAIT, peer->data);
    bool timed_out = sent && cancel_sleep(&question.settled, deadline);
    set_question(self, request, NULL);
    if (question.answer)
        return question.answer;
    if (sent)
        withdraw_question(peer, span_of(quoted_id));
    fail(error, timed_out ? SB_ERROR_TIMEOUT : SB_ERROR_CANCELLED, "%s",
         timed_out ? "the user did not answer in time"
                   : "the question was withdrawn before the user answered");
    return NULL;
}

void request_table_close(RequestTable *self) {
    cancel_request(&self->closing);
}

Cancel *request_table_closing(RequestTable *self) {
    return &self->closing;
}

void request_table_abort(RequestTable *self) {
    request_table_close(self);
    LOCK(&self->lock);
    self->aborted = true;
    for (GList *link = self->requests.head; link; link = link->next)
        cancel_request(&((HostRequest *)link->data)->cancel);
}
