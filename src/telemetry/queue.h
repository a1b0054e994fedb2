/* queue.h: a bounded queue of events, and the thread that hands them on in batches.
 *
 * The thread wakes by the clock, or when a whole batch waits, so that adding an event makes no system call.
 *
 * Threads: any. The lock is never held while the sink runs. */
#pragma once
#include "telemetry/event.h"

enum { QUEUE_MAX_EVENTS = 16384, QUEUE_MAX_BYTES = 16 << 20, QUEUE_BATCH_EVENTS = 1024 };

typedef struct Queue Queue;

typedef struct {
    Event *const *events;
    size_t count;    /* 0 on a tick with nothing to hand on */
    guint64 dropped; /* since the last batch that was delivered */
    bool last;       /* the queue is closing */
} EventBatch;

typedef enum {
    BATCH_DELIVERED,
    BATCH_DEFERRED, /* offer it again on the next tick */
    BATCH_REFUSED,  /* drop it */
} Delivery;

typedef struct {
    const char *name; /* "records": for the log */
    double tick_seconds;
    /* Sets `error` unless the batch was delivered. */
    Delivery (*deliver)(const EventBatch *batch, void *data, GError **error);
    void *data;
} Sink;

typedef struct {
    guint64 waiting, dropped;
    bool failing;
} QueueHealth;

Queue *queue_new(const Sink *sink, GError **error);
/* Copies the event, or counts it as dropped. */
void queue_add(Queue *self, const Event *event);
/* Waits until what was added so far has been handed on. Gives up at the deadline, or if the sink fails. */
void queue_flush(Queue *self, Deadline deadline);
QueueHealth queue_health(Queue *self);
/* Has what still waits offered once more, and the thread end, without waiting for either. */
void queue_close(Queue *self);
/* Closes and frees it. False if the sink is still busy at the deadline; nothing is freed then. */
bool queue_finish(Queue *self, Deadline deadline);
