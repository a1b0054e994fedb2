/* otlp.h: events as the body of an OTLP trace export. Spans hold no request text and name no user. */
#pragma once
#include "base/batch_queue.h"
#include "telemetry/event.h"
#include "telemetry/otel_settings.h"

GString *otlp_encode(const OtelSettings *settings, const QueueBatch *batch);
