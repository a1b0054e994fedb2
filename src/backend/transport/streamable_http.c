/* Streamable HTTP, in both eras: a POST for each message, answered by JSON or by a stream of events. */
#include "backend/oauth/accounts.h"
#include "backend/oauth/bearer.h"
#include "backend/transport/http_common.h"
#include "backend/transport/inbound.h"
#include "base/backoff.h"
#include "base/bounds.h"
#include "protocol/sse.h"

#define NOTICE_SECONDS 10
#define LINGER_SECONDS 1 /* for a stream to end after its response, so that the connection can be reused */
#define GOODBYE_SECONDS 0.5
#define DEFAULT_RETRY_MILLIS 1000
#define MAX_FRUITLESS_RESUMES 3
#define LISTEN_BACKOFF ((Backoff){1, 60})

typedef struct {
    Transport base;
    HttpCommon common;
    char *session; /* its header; guarded by the HttpCommon's lock */
} Streamable;

/* One message's HTTP exchanges. */
typedef struct {
    Streamable *transport;
    Post *post;
    HttpRequest request;
    HttpResponse response;
    SseParser *events;
    Frame body;
    bool lingering;
} Exchange;

static PendingCalls *pending_of(const Exchange *exchange) {
    return exchange->transport->common.setup.pending;
}

static void on_event(const char *name, Frame *data, void *user) {
    const Exchange *exchange = user;
    if (g_str_equal(name, "message"))
        inbound_deliver(pending_of(exchange), data, exchange->post->message.id);
}

static void keep_session(Streamable *self, const HttpResponse *response) {
    const char *session = http_header(response, "mcp-session-id");
    LOCK(&self->common.lock);
    if (session && !self->session)
        self->session = g_strconcat("Mcp-Session-Id: ", session, NULL);
}

static bool on_data(const HttpResponse *response, const char *data, size_t size, void *user) {
    Exchange *exchange = user;
    keep_session(exchange->transport, response);
    if (!response_is_event_stream(response)) {
        frame_append(&exchange->body, data, size);
        return !exchange->body.too_large;
    }
    sse_feed(exchange->events, data, size);
    gint64 id = exchange->post->message.id;
    if (id && !exchange->lingering && !pending_calls_awaits(pending_of(exchange), id)) {
        exchange->lingering = true;
        exchange->request.deadline = deadline_in(LINGER_SECONDS);
    }
    return true;
}

static void exchange_init(Exchange *self, Post *post) {
    *self = (Exchange){post->transport, post, .events = sse_new(MAX_MESSAGE_BYTES, on_event, self)};
    frame_init(&self->body, MAX_MESSAGE_BYTES);
}

static void exchange_clear(Exchange *self) {
    http_response_clear(&self->response);
    sse_free(self->events);
    frame_clear(&self->body);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

static GStrv headers_for(Exchange *self, const GString *body) {
    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();
    if (self->post->message.headers)
        g_strv_builder_addv(headers, (const char **)self->post->message.headers);
    if (body)
        g_strv_builder_add_many(headers, "Content-Type: application/json",
                                "Accept: application/json, text/event-stream", NULL);
    else
        g_strv_builder_add(headers, "Accept: text/event-stream");
    if (!body && sse_last_id(self->events)) {
        g_autofree char *last = g_strconcat("Last-Event-ID: ", sse_last_id(self->events), NULL);
        g_strv_builder_add(headers, last);
    }
    LOCK(&self->transport->common.lock);
    if (self->transport->session)
        g_strv_builder_add(headers, self->transport->session);
    return g_strv_builder_end(headers);
}

/* POSTs `body`, or with none GETs the stream from where it broke off. */
static bool exchange_run(Exchange *self, const GString *body, Deadline deadline, GError **error) {
    g_auto(GStrv) headers = headers_for(self, body);
    sse_restart(self->events);
    frame_reset(&self->body);
    self->request = (HttpRequest){.url = self->post->common->setup.spec->url,
                                  .headers = (const char *const *)headers,
                                  .body = body ? body->str : NULL,
                                  .body_size = body ? body->len : 0,
                                  .deadline = deadline,
                                  .cancel = &self->post->cancel,
                                  .on_data = on_data,
                                  .user = self};
    if (!http_common_send(self->post, &self->request, &self->response, error))
        return false;
    if (self->body.text->len || self->body.too_large)
        inbound_deliver(pending_of(self), &self->body, self->post->message.id);
    return true;
}

static bool pause_before_retry(Exchange *self, double at_least_seconds) {
    int millis = sse_retry_millis(self->events);
    double seconds = (millis < 0 ? DEFAULT_RETRY_MILLIS : millis) / 1000.0;
    return cancel_sleep(&self->post->cancel, deadline_in(MAX(seconds, at_least_seconds)));
}

/* A legacy server that numbers its events may end a stream early, and give the rest to a GET. */
static void resume(Exchange *self) {
    for (int fruitless = 0; sse_last_id(self->events) && fruitless < MAX_FRUITLESS_RESUMES;) {
        if (!pending_calls_awaits(pending_of(self), self->post->message.id) ||
            !pause_before_retry(self, 0.01))
            return;
        bool answered = exchange_run(self, NULL, NO_DEADLINE, NULL);
        if (answered && self->response.status / 100 == 4)
            return;
        fruitless = answered && response_is_event_stream(&self->response) ? 0 : fruitless + 1;
    }
}

static void send_message(Post *post) {
    g_auto(Exchange) exchange;
    exchange_init(&exchange, post);
    const Outgoing *message = &post->message;
    Deadline deadline = message->id     ? NO_DEADLINE
                        : message->wait ? message->wait
                                        : deadline_in(NOTICE_SECONDS);
    g_autoptr(GError) error = NULL;
    bool sent = exchange_run(&exchange, message->line, deadline, &error);
    if (!message->id)
        return;
    /* A refusal has settled the request. Some servers accept one, and answer it on the standing stream. */
    if (sent && (exchange.response.status / 100 != 2 || exchange.response.status == 202))
        return;
    bool streamed = response_is_event_stream(&exchange.response);
    resume(&exchange);
    if (sent)
        fail(&error, SB_ERROR_BROKEN,
             streamed ? "the stream ended before the reply" : "its reply is not an MCP response");
    http_common_fail(post, error);
}

static void streamable_send(Transport *base, Outgoing message) {
    http_common_post(&((Streamable *)base)->common, message, send_message, base, NULL);
}

static bool streamable_withdraw(Transport *base, gint64 id) {
    http_common_withdraw(&((Streamable *)base)->common, id);
    return false; /* its thread may be sending it at this moment */
}

/* What changed while the stream was away was never announced, so announce it ourselves. */
static void assume_changed(Exchange *self) {
    static const char notice[] = "{\"method\":\"notifications/tools/list_changed\"}";
    pending_calls_deliver(pending_of(self), message_new(span_of(notice)), 0);
}

/* The standing stream is optional, so a server that refuses it is not asked again. */
static void keep_listening(Post *post) {
    g_auto(Exchange) exchange;
    exchange_init(&exchange, post);
    bool dropped = false;
    for (guint retries = 0;; retries++) {
        Deadline steady = deadline_in(LISTEN_BACKOFF.longest);
        exchange_run(&exchange, post->message.line, NO_DEADLINE, NULL);
        int status = exchange.response.status;
        bool streamed = status == 200 && response_is_event_stream(&exchange.response);
        if (status && status < 500 && !streamed) {
            if (dropped)
                assume_changed(&exchange); /* most likely it has restarted */
            return;
        }
        if (deadline_passed(steady))
            retries = 0;
        if (!pause_before_retry(&exchange, backoff_seconds(LISTEN_BACKOFF, retries)))
            return;
        if (streamed && post->message.line)
            assume_changed(&exchange);
        dropped = true;
    }
}

static void streamable_listen(Transport *base, Outgoing subscription) {
    subscription.id = 0; /* nobody waits for its response, and it ends only with the transport */
    http_common_post(&((Streamable *)base)->common, subscription, keep_listening, base, NULL);
}

/* With the token as it is, since there is no time to refresh it. */
static void say_goodbye(Streamable *self) {
    const TransportSetup *setup = &self->common.setup;
    Account account = account_in_use(setup->sign_ins, setup->spec, setup->user);
    g_autofree char *token = oauth_applies(setup->spec) ? grant_cache_peek(setup->sign_ins, &account) : NULL;
    HttpRequest goodbye = {.method = "DELETE",
                           .url = setup->spec->url,
                           .headers = NAMES(self->session),
                           .deadline = deadline_in(GOODBYE_SECONDS)};
    g_auto(HttpResponse) response = {0};
    bearer_send(self->common.http, setup->spec, token, &goodbye, &response, NULL);
}

static void streamable_free(Transport *base) {
    Streamable *self = (Streamable *)base;
    http_common_close(&self->common);
    if (self->session)
        say_goodbye(self);
    http_common_clear(&self->common);
    g_free(self->session);
    g_free(self);
}

Transport *streamable_transport_new(const TransportSetup *setup) {
    static const TransportOps ops = {streamable_send, streamable_withdraw, streamable_listen, streamable_free,
                                     NULL};
    Streamable *self = g_new0(Streamable, 1);
    self->base.ops = &ops;
    http_common_init(&self->common, setup);
    return &self->base;
}
