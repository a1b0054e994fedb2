#include "telemetry/telemetry.h"

#include "base/log.h"
#include "base/text.h"
#include "telemetry/exporter.h"
#include "telemetry/metrics.h"
#include "telemetry/recorder.h"

#define LAST_EXPORT_SECONDS 0.5
#define LAST_WRITE_SECONDS 1
#define FLUSH_SECONDS 1

struct Telemetry {
    Metrics *metrics;
    Recorder recorder;
    BatchQueue *records;
    Exporter exporter;
    BatchQueue *spans; /* NULL unless they are exported */
};

Telemetry *telemetry_new(Store *store, const Settings *settings, GError **error) {
    Telemetry *self = g_new0(Telemetry, 1);
    self->records = recorder_start(&self->recorder, store, settings->retention_days, error);
    if (!self->records) {
        g_free(self);
        return NULL;
    }
    self->metrics = metrics_new();
    g_auto(GStrv) environment = g_get_environ();
    OtelSettings *otel = otel_settings_read(environment);
    g_autoptr(GError) failure = NULL;
    self->spans = otel ? exporter_start(&self->exporter, otel, &failure) : NULL;
    if (failure)
        log_warn("no spans are exported: %s", failure->message);
    return self;
}

bool telemetry_close(Telemetry *self) {
    Deadline last_write = deadline_in(LAST_WRITE_SECONDS);
    batch_queue_close(self->records);
    if (self->spans && !batch_queue_finish(self->spans, deadline_in(LAST_EXPORT_SECONDS))) {
        cancel_request(&self->exporter.cancel);
        batch_queue_finish(self->spans, NO_DEADLINE);
    }
    exporter_clear(&self->exporter);
    metrics_free(self->metrics);
    if (!batch_queue_finish(self->records, last_write)) {
        log_warn("the last telemetry records may be lost: the store does not answer");
        return false;
    }
    g_free(self);
    return true;
}

static void open_span(const Telemetry *self, TraceContext *trace) {
    if (!self->spans || *trace->span_id)
        return;
    trace_open_span(trace);
    bool sampled = otel_samples(self->exporter.settings, trace);
    trace->flags = (guint8)((trace->flags & ~TRACE_SAMPLED) | (sampled ? TRACE_SAMPLED : 0));
}

TraceContext telemetry_trace(const Telemetry *self, const char *traceparent) {
    TraceContext trace;
    trace_parse(&trace, traceparent);
    open_span(self, &trace);
    return trace;
}

static void enqueue(BatchQueue *queue, const Event *event) {
    size_t size = 0;
    Event *copy = event_copy(event, &size);
    batch_queue_add(queue, copy, size);
}

void telemetry_record(Telemetry *self, const Settings *settings, const Event *event) {
    Event whole = *event;
    whole.at = g_get_real_time() - event->micros;
    whole.keep_request = settings->keep_requests;
    metrics_count(self->metrics, &whole);
    atomic_store_explicit(&self->recorder.retention_days, settings->retention_days, memory_order_relaxed);
    if (settings->telemetry)
        enqueue(self->records, &whole);
    telemetry_record_span(self, event);
}

void telemetry_record_span(Telemetry *self, const Event *event) {
    if (!self->spans)
        return;
    Event span = *event;
    span.at = g_get_real_time() - event->micros;
    span.request = span.reason = NULL;
    span.steps = NULL;
    open_span(self, &span.trace);
    if (span.trace.flags & TRACE_SAMPLED)
        enqueue(self->spans, &span);
}

void telemetry_flush(Telemetry *self) {
    batch_queue_flush(self->records, deadline_in(FLUSH_SECONDS));
}

QueueHealth telemetry_health(Telemetry *self) {
    return batch_queue_health(self->records);
}

void telemetry_write_metrics(Telemetry *self, GString *out) {
    metrics_write(self->metrics, out);
    QueueHealth records = batch_queue_health(self->records);
    QueueHealth spans = self->spans ? batch_queue_health(self->spans) : (QueueHealth){0};
    metric_declare(out, "telemetry_dropped_total", "counter", "Events that a full or failing queue lost.");
    metric_sample(out, "telemetry_dropped_total", NAMES("queue", "records"), (double)records.dropped);
    metric_sample(out, "telemetry_dropped_total", NAMES("queue", "spans"), (double)spans.dropped);
    metric_declare(out, "telemetry_waiting", "gauge", "Events that wait in a queue.");
    metric_sample(out, "telemetry_waiting", NAMES("queue", "records"), (double)records.waiting);
    metric_sample(out, "telemetry_waiting", NAMES("queue", "spans"), (double)spans.waiting);
    metric_declare(out, "telemetry_failing", "gauge", "1 if a queue's last delivery failed.");
    metric_sample(out, "telemetry_failing", NAMES("queue", "records"), records.failing);
    metric_sample(out, "telemetry_failing", NAMES("queue", "spans"), spans.failing);
}
