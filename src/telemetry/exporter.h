/* exporter.h: the sink that posts spans to an OTLP collector.
 *
 * Threads: its queue's. Others read the sampler in `settings`, and may request `cancel`. */
#pragma once
#include "base/batch_queue.h"
#include "base/http_client.h"
#include "telemetry/event.h"
#include "telemetry/otel_settings.h"

typedef struct {
    OtelSettings *settings;
    Http *http;
    Cancel cancel;
    int attempts; /* at the current batch */
} Exporter;

/* Takes `settings` and fills in `self`, which must outlive the queue. */
BatchQueue *exporter_start(Exporter *self, OtelSettings *settings, GError **error);
void exporter_clear(Exporter *self);
