#include "telemetry/recorder.h"

#include "telemetry/counts.h"
#include "telemetry/rows.h"

#define TICK_SECONDS 0.5
#define EXPIRY_SECONDS 60

/* Enough to get a turn among writers that are working, and no more, since an exit waits for it. */
enum { TURN_WAIT_MS = 150 };

/* With its first rows too, since a command that answers once never lives for a minute. */
static bool expiry_is_due(const Recorder *self, const QueueBatch *batch) {
    return (batch->count && !self->has_expired) || self->unexamined >= MAX_ROWS_EXPIRED / 4 ||
           (!batch->last && deadline_passed(self->next_expiry));
}

static gint64 retention_micros(Recorder *self) {
    return (gint64)(atomic_load(&self->retention_days) * (double)G_TIME_SPAN_DAY);
}

/* A transaction of its own, ahead of the batch: on a full disk, it is what makes room. */
static void expire(Recorder *self, int wait_ms, GError **error) {
    gint64 now = g_get_real_time();
    gint64 cutoff = now - retention_micros(self);
    g_autoptr(Sql) sql = store_write_within(self->store, wait_ms);
    counts_expire(sql, now, cutoff);
    bool whole = rows_expire(self->store, sql, now, cutoff, MAX_ROWS_KEPT);
    bool done = sql_finish(sql, error);
    self->next_expiry = deadline_in(done && !whole ? 0 : EXPIRY_SECONDS);
    self->has_expired |= done;
    self->unexamined = 0;
}

static bool write_batch(Recorder *self, const QueueBatch *batch, int wait_ms, GError **error) {
    g_autoptr(Sql) sql = store_write_within(self->store, wait_ms);
    rows_add(self->store, sql, batch, retention_micros(self));
    counts_add(sql, batch);
    return sql_finish(sql, error);
}

static Delivery deliver(const QueueBatch *batch, void *data, GError **error) {
    Recorder *self = data;
    int wait_ms = self->locked_out && batch->last ? 0 : TURN_WAIT_MS;
    g_autoptr(GError) failure = NULL;
    if (expiry_is_due(self, batch))
        expire(self, wait_ms, &failure);
    if (!batch->count && !batch->dropped)
        return BATCH_DELIVERED;
    if (!store_error_is_passing(failure)) {
        g_clear_error(&failure);
        self->unexamined += write_batch(self, batch, wait_ms, &failure) ? batch->count : 0;
    }
    self->locked_out = store_error_is_passing(failure);
    if (!failure)
        return BATCH_DELIVERED;
    g_propagate_error(error, g_steal_pointer(&failure));
    return self->locked_out ? BATCH_DEFERRED : BATCH_REFUSED;
}

BatchQueue *recorder_start(Recorder *self, Store *store, double retention_days, GError **error) {
    self->store = store;
    self->next_expiry = deadline_in(EXPIRY_SECONDS);
    atomic_store(&self->retention_days, retention_days);
    return batch_queue_new(&(Sink){"telemetry records", TICK_SECONDS, QUEUE_MAX_ITEMS, g_free, deliver, self},
                           error);
}
