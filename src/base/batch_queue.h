/* batch_queue.h: a bounded queue, and the thread that hands its items on in batches. Whoever adds an item
 * never waits for the store or the network: if the queue is full, the item is dropped.
 *
 * The thread wakes by the clock, or when a whole batch waits, so that adding an item makes no system call.
 *
 * Threads: any. The lock is never held while the sink runs. */
#pragma once
#include "base/sync.h"

enum { QUEUE_MAX_ITEMS = 16384, QUEUE_MAX_BYTES = 16 << 20, QUEUE_BATCH_ITEMS = 1024 };

typedef struct BatchQueue BatchQueue;

typedef struct {
    void *const *items;
    size_t count;    /* 0 on a tick with nothing to hand on */
    guint64 dropped; /* since the last batch that was delivered */
    bool last;       /* the queue is closing */
} QueueBatch;

typedef enum {
    BATCH_DELIVERED,
    BATCH_DEFERRED, /* offer it again on the next tick */
    BATCH_REFUSED,  /* drop it */
} Delivery;

typedef struct {
    const char *name; /* of the items, for the log */
    double tick_seconds;
    size_t max_items; /* at most QUEUE_MAX_ITEMS */
    GDestroyNotify free_item;
    /* Sets `error` unless the batch was delivered. */
    Delivery (*deliver)(const QueueBatch *batch, void *data, GError **error);
    void *data;
} Sink;

typedef struct {
    guint64 waiting, dropped;
    bool failing;
} QueueHealth;

BatchQueue *batch_queue_new(const Sink *sink, GError **error);
/* Takes `item`, which occupies about `size` bytes. */
void batch_queue_add(BatchQueue *self, void *item, size_t size);
void batch_queue_hurry(BatchQueue *self); /* brings the next tick forward */
/* Waits until what was added so far has been handed on. Gives up at the deadline, or if the sink fails. */
void batch_queue_flush(BatchQueue *self, Deadline deadline);
QueueHealth batch_queue_health(BatchQueue *self);
/* Has what still waits offered once more, and the thread end, without waiting for either. */
void batch_queue_close(BatchQueue *self);
/* Closes and frees it. False if the sink is still busy at the deadline; nothing is freed then. */
bool batch_queue_finish(BatchQueue *self, Deadline deadline);
