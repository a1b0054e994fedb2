#include "telemetry/exporter.h"

#include "telemetry/otlp.h"

enum { MAX_ATTEMPTS = 5, MAX_REPLY_BYTES = 1 << 16 };

static Delivery post(Exporter *self, const QueueBatch *batch, GError **error) {
    g_autoptr(GString) body = otlp_encode(self->settings, batch);
    HttpRequest request = {.url = self->settings->url,
                           .headers = (const char *const *)self->settings->headers,
                           .body = body->str,
                           .body_size = body->len,
                           .deadline = deadline_in(self->settings->timeout_seconds),
                           .cancel = &self->cancel,
                           .max_body = MAX_REPLY_BYTES};
    g_auto(HttpResponse) response = {0};
    if (!http_send(self->http, &request, &response, error))
        return BATCH_DEFERRED;
    int status = response.status;
    if (status / 100 == 2)
        return BATCH_DELIVERED;
    /* Protobuf is OTLP's own default, and all that some collectors take. Ours is JSON, on which others rely.
     */
    if ((status == 400 || status == 415) && !self->settings->protobuf && !self->settings->protocol_is_set) {
        otel_settings_use_protobuf(self->settings);
        return post(self, batch, error);
    }
    fail(error, SB_ERROR_FAILED, "the collector answered %d", status);
    /* The statuses that OTLP lets a client retry. */
    return status == 429 || (status >= 502 && status <= 504) ? BATCH_DEFERRED : BATCH_REFUSED;
}

static Delivery deliver(const QueueBatch *batch, void *data, GError **error) {
    Exporter *self = data;
    Delivery delivery = batch->count ? post(self, batch, error) : BATCH_DELIVERED;
    if (delivery == BATCH_DEFERRED && ++self->attempts < MAX_ATTEMPTS)
        return BATCH_DEFERRED;
    self->attempts = 0;
    return delivery == BATCH_DELIVERED ? BATCH_DELIVERED : BATCH_REFUSED;
}

BatchQueue *exporter_start(Exporter *self, OtelSettings *settings, GError **error) {
    *self = (Exporter){.settings = settings, .http = http_new(), .cancel = CANCEL_INIT};
    return batch_queue_new(
        &(Sink){"telemetry spans", settings->delay_seconds, QUEUE_MAX_ITEMS, g_free, deliver, self}, error);
}

void exporter_clear(Exporter *self) {
    g_clear_pointer(&self->settings, otel_settings_free);
    g_clear_pointer(&self->http, http_free);
}
