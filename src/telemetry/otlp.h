/* otlp.h: events as the body of an OTLP trace export. Spans hold no request text and name no user. */
#pragma once
#include "telemetry/otel_settings.h"
#include "telemetry/queue.h"

GString *otlp_encode(const OtelSettings *settings, const EventBatch *batch);
