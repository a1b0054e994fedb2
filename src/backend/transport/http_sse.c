/* HTTP+SSE, the transport of 2024-11-05: one stream brings every reply, and names where to POST. */
#include "backend/transport/http_common.h"
#include "backend/transport/inbound.h"
#include "backend/transport/refusal.h"
#include "base/bounds.h"
#include "base/url.h"
#include "protocol/sse.h"

#define NOTICE_SECONDS 10

typedef struct {
    Transport base;
    HttpCommon common;
    SseParser *events;
    /* Exactly one is set, by the stream's thread, before `opened` is requested. */
    char *endpoint;
    GError *failure;
    Cancel opened;
} SseTransport;

static void on_event(const char *name, Frame *data, void *user) {
    SseTransport *self = user;
    if (g_str_equal(name, "message")) {
        inbound_deliver(self->common.setup.pending, data, 0);
    } else if (g_str_equal(name, "endpoint") && !self->endpoint && !self->failure) {
        self->endpoint = url_resolve_within(self->common.setup.spec->url, data->text->str);
        if (!self->endpoint)
            fail(&self->failure, SB_ERROR_FAILED, "its message endpoint is on another origin");
        cancel_request(&self->opened);
    }
}

static bool on_data(const HttpResponse *response, const char *data, size_t size, void *user) {
    SseTransport *self = user;
    if (!response_is_event_stream(response))
        return false;
    sse_feed(self->events, data, size);
    return !self->failure;
}

static void read_stream(Post *post) {
    SseTransport *self = post->transport;
    HttpRequest request = {.url = self->common.setup.spec->url,
                           .headers = NAMES("Accept: text/event-stream"),
                           .deadline = NO_DEADLINE,
                           .cancel = &post->cancel,
                           .on_data = on_data,
                           .user = self};
    g_auto(HttpResponse) response = {0};
    g_autoptr(GError) error = NULL;
    if (http_common_send(post, &request, &response, &error) && response.status / 100 != 2)
        error = refusal_error(&response);
    if (self->endpoint)
        pending_calls_close(self->common.setup.pending, "its event stream ended");
    else if (!self->failure && !(self->failure = g_steal_pointer(&error)))
        fail(&self->failure, SB_ERROR_FAILED, "it sent no `endpoint` event");
    cancel_request(&self->opened);
}

static void send_message(Post *post) {
    SseTransport *self = post->transport;
    const Outgoing *message = &post->message;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "Content-Type: application/json");
    if (message->headers)
        g_strv_builder_addv(builder, (const char **)message->headers);
    g_auto(GStrv) headers = g_strv_builder_end(builder);
    HttpRequest request = {.url = self->endpoint,
                           .headers = (const char *const *)headers,
                           .body = message->line->str,
                           .body_size = message->line->len,
                           .deadline = message->id ? NO_DEADLINE : deadline_in(NOTICE_SECONDS),
                           .cancel = &post->cancel};
    g_auto(HttpResponse) response = {0};
    g_autoptr(GError) error = NULL;
    if (!http_common_send(post, &request, &response, &error))
        http_common_fail(post, error);
}

static void sse_send(Transport *base, Outgoing message) {
    if (!message.id)
        pending_calls_count_notice(((SseTransport *)base)->common.setup.pending);
    http_common_post(&((SseTransport *)base)->common, message, send_message, base, NULL);
}

static bool sse_withdraw(Transport *base, gint64 id) {
    http_common_withdraw(&((SseTransport *)base)->common, id);
    return false;
}

static void sse_listen(Transport *base G_GNUC_UNUSED, Outgoing subscription) {
    outgoing_clear(&subscription); /* the one stream brings everything */
}

static void sse_transport_free(Transport *base) {
    SseTransport *self = (SseTransport *)base;
    http_common_close(&self->common);
    http_common_clear(&self->common);
    sse_free(self->events);
    g_clear_error(&self->failure);
    g_free(self->endpoint);
    g_free(self);
}

Transport *sse_transport_new(const TransportSetup *setup, Deadline deadline, Cancel *cancel, GError **error) {
    static const TransportOps ops = {sse_send, sse_withdraw, sse_listen, sse_transport_free, NULL};
    SseTransport *self = g_new(SseTransport, 1);
    *self =
        (SseTransport){{&ops}, .events = sse_new(MAX_MESSAGE_BYTES, on_event, self), .opened = CANCEL_INIT};
    http_common_init(&self->common, setup);
    if (!http_common_post(&self->common, (Outgoing){0}, read_stream, self, &self->failure))
        cancel_request(&self->opened);

    CancelWatch watch;
    cancel_chain(cancel, &watch, &self->opened);
    bool opened = !cancel_sleep(&self->opened, deadline);
    cancel_unwatch(&watch);
    if (!opened || cancel_requested(cancel))
        fail(error, SB_ERROR_TIMEOUT, "it sent no `endpoint` event in time");
    else if (self->endpoint)
        return &self->base;
    else
        g_propagate_error(error, g_error_copy(self->failure));
    sse_transport_free(&self->base);
    return NULL;
}
