#include "base/batch_queue.h"

#include "base/log.h"

#define QUIET_SECONDS 60 /* between two warnings */

struct BatchQueue {
    Sink sink;
    pthread_t thread;
    Deadline next_warning; /* the thread's own */

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t work, progress;
    /* A ring. Only the thread takes items out, so those of a batch stay put while the lock is released. */
    void *items[QUEUE_MAX_ITEMS];
    guint32 sizes[QUEUE_MAX_ITEMS];
    guint64 added, removed;
    size_t bytes;
    guint64 dropped, dropped_reported;
    guint64 failures;
    bool failing, hurried, closing, ended;
};

static void remove_locked(BatchQueue *self, size_t count) {
    for (size_t i = 0; i < count; i++, self->removed++)
        self->bytes -= self->sizes[self->removed % QUEUE_MAX_ITEMS];
}

static QueueBatch next_batch_locked(BatchQueue *self, guint64 until) {
    size_t first = self->removed % QUEUE_MAX_ITEMS;
    size_t count = MIN(until - self->removed, QUEUE_BATCH_ITEMS);
    return (QueueBatch){self->items + first, MIN(count, QUEUE_MAX_ITEMS - first),
                        self->dropped - self->dropped_reported, self->closing};
}

static Delivery offer(BatchQueue *self, const QueueBatch *batch) {
    g_autoptr(GError) error = NULL;
    Delivery delivery = self->sink.deliver(batch, self->sink.data, &error);
    if (delivery == BATCH_REFUSED && deadline_passed(self->next_warning)) {
        self->next_warning = deadline_in(QUIET_SECONDS);
        log_warn("%s are being dropped: %s", self->sink.name, error->message);
    } else if (delivery == BATCH_DEFERRED && batch->last && batch->count) {
        log_warn("the last %s are dropped: %s", self->sink.name, error->message);
    }
    for (size_t i = 0; i < batch->count && delivery != BATCH_DEFERRED; i++)
        self->sink.free_item(batch->items[i]);
    return delivery;
}

/* Hands on what waits now. Later items gather for the next tick, so that batches stay large. */
static void drain_locked(BatchQueue *self) {
    guint64 until = self->added;
    do {
        QueueBatch batch = next_batch_locked(self, until);
        pthread_mutex_unlock(&self->lock);
        Delivery delivery = offer(self, &batch);
        pthread_mutex_lock(&self->lock);
        self->failing = delivery != BATCH_DELIVERED;
        self->failures += self->failing;
        self->dropped += delivery == BATCH_REFUSED ? batch.count : 0;
        self->dropped_reported += delivery == BATCH_DELIVERED ? batch.dropped : 0;
        remove_locked(self, delivery == BATCH_DEFERRED ? 0 : batch.count);
        pthread_cond_broadcast(&self->progress);
    } while (!self->failing && self->removed < until);
}

static void *run(void *data) {
    BatchQueue *self = data;
    LOCK(&self->lock);
    while (!self->ended) {
        Deadline tick = deadline_in(self->sink.tick_seconds);
        while (!self->closing && !self->hurried && cond_wait_until(&self->work, &self->lock, tick))
            continue;
        bool last = self->closing;
        self->hurried = false;
        drain_locked(self);
        self->hurried |= !self->failing && self->added - self->removed >= QUEUE_BATCH_ITEMS;
        self->ended = last;
    }
    pthread_cond_broadcast(&self->progress);
    return NULL;
}

BatchQueue *batch_queue_new(const Sink *sink, GError **error) {
    g_assert(sink->max_items <= QUEUE_MAX_ITEMS);
    g_autofree BatchQueue *self = g_new0(BatchQueue, 1);
    self->sink = *sink;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work, NULL);
    pthread_cond_init(&self->progress, NULL);
    return thread_start(&self->thread, run, self, error) ? g_steal_pointer(&self) : NULL;
}

static void hurry_locked(BatchQueue *self) {
    self->hurried = true;
    pthread_cond_signal(&self->work);
}

void batch_queue_hurry(BatchQueue *self) {
    LOCK(&self->lock);
    hurry_locked(self);
}

void batch_queue_add(BatchQueue *self, void *item, size_t size) {
    LOCK(&self->lock);
    if (self->added - self->removed == self->sink.max_items || self->bytes + size > QUEUE_MAX_BYTES) {
        self->dropped++;
        self->sink.free_item(item);
        return;
    }
    size_t place = self->added++ % QUEUE_MAX_ITEMS;
    self->items[place] = item;
    self->sizes[place] = (guint32)size;
    self->bytes += size;
    if (self->added - self->removed == QUEUE_BATCH_ITEMS && !self->failing)
        hurry_locked(self);
}

void batch_queue_flush(BatchQueue *self, Deadline deadline) {
    LOCK(&self->lock);
    guint64 until = self->added;
    guint64 failures = self->failures;
    if (self->removed < until)
        hurry_locked(self);
    while (self->removed < until && self->failures == failures &&
           cond_wait_until(&self->progress, &self->lock, deadline))
        continue;
}

QueueHealth batch_queue_health(BatchQueue *self) {
    LOCK(&self->lock);
    return (QueueHealth){self->added - self->removed, self->dropped, self->failing};
}

void batch_queue_close(BatchQueue *self) {
    LOCK(&self->lock);
    self->closing = true;
    pthread_cond_signal(&self->work);
}

static bool await_end(BatchQueue *self, Deadline deadline) {
    LOCK(&self->lock);
    while (!self->ended && cond_wait_until(&self->progress, &self->lock, deadline))
        continue;
    return self->ended;
}

bool batch_queue_finish(BatchQueue *self, Deadline deadline) {
    batch_queue_close(self);
    if (!await_end(self, deadline))
        return false;
    pthread_join(self->thread, NULL);
    for (guint64 i = self->removed; i < self->added; i++)
        self->sink.free_item(self->items[i % QUEUE_MAX_ITEMS]);
    pthread_cond_destroy(&self->work);
    pthread_cond_destroy(&self->progress);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
    return true;
}
