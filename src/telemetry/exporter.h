/* exporter.h: the sink that posts spans to an OTLP collector.
 *
 * Threads: its queue's. Others read `settings`, and may request `cancel`. */
#pragma once
#include "base/http_client.h"
#include "telemetry/otel_settings.h"
#include "telemetry/queue.h"

typedef struct {
    OtelSettings *settings;
    Http *http;
    Cancel cancel;
    int attempts; /* at the current batch */
} Exporter;

/* Takes `settings` and fills in `self`, which must outlive the queue. */
Queue *exporter_start(Exporter *self, OtelSettings *settings, GError **error);
void exporter_clear(Exporter *self);
