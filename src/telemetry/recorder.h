/* recorder.h: the sink that writes events to the store, and deletes those that have had their time.
 *
 * Threads: its queue's, but for `retention_days`. */
#pragma once
#include "base/batch_queue.h"
#include "store/store.h"
#include "telemetry/event.h"

typedef struct {
    Store *store;
    _Atomic double retention_days;
    Deadline next_expiry;
    size_t unexamined; /* rows written since the last expiry */
    bool has_expired;
    bool locked_out; /* the last attempt found the store busy or unavailable */
} Recorder;

/* Fills in `self`, which must outlive the queue. */
BatchQueue *recorder_start(Recorder *self, Store *store, double retention_days, GError **error);
