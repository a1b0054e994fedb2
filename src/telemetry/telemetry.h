/* telemetry.h: records what the router does, and never makes it wait. An event is counted for /metrics at
 * once, and queued for the store and, if the OTEL_* variables ask for spans, for a collector.
 *
 * Ownership: borrows the Store.
 * Threads:   any. */
#pragma once
#include "base/batch_queue.h"
#include "store/store.h"
#include "telemetry/event.h"

typedef struct Telemetry Telemetry;

Telemetry *telemetry_new(Store *store, const Settings *settings, GError **error);
/* Writes what it can at once, and frees it. False if the writer is stuck in a database that does not answer:
 * the Store is then still in use, so leave it open and exit. */
bool telemetry_close(Telemetry *self) G_GNUC_WARN_UNUSED_RESULT;

/* The context of work that begins now, under a caller's `traceparent` (may be NULL or malformed). */
TraceContext telemetry_trace(const Telemetry *self, const char *traceparent);
/* Call it as the work ends. `settings` are those in force. */
void telemetry_record(Telemetry *self, const Settings *settings, const Event *event);
/* The same for an event that is `to_backend`. It is neither counted nor stored. */
void telemetry_record_span(Telemetry *self, const Event *event);

/* Gives the writer a moment to catch up, so that a report shows this process's latest events. */
void telemetry_flush(Telemetry *self);
QueueHealth telemetry_health(Telemetry *self); /* of the store's queue */
void telemetry_write_metrics(Telemetry *self, GString *out);
