#include "telemetry/queue.h"

#include "base/log.h"

#define QUIET_SECONDS 60 /* between two warnings */

struct Queue {
    Sink sink;
    pthread_t thread;
    Deadline next_warning; /* the thread's own */

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t work, progress;
    /* A ring. Only the thread takes events out, so those of a batch stay put while the lock is released. */
    Event *events[QUEUE_MAX_EVENTS];
    guint32 sizes[QUEUE_MAX_EVENTS];
    guint64 added, removed;
    size_t bytes;
    guint64 dropped, dropped_reported;
    guint64 failures;
    bool failing, hurried, closing, ended;
};

static void remove_locked(Queue *self, size_t count) {
    for (size_t i = 0; i < count; i++, self->removed++)
        self->bytes -= self->sizes[self->removed % QUEUE_MAX_EVENTS];
}

static EventBatch next_batch_locked(Queue *self, guint64 until) {
    size_t first = self->removed % QUEUE_MAX_EVENTS;
    size_t count = MIN(until - self->removed, QUEUE_BATCH_EVENTS);
    return (EventBatch){self->events + first, MIN(count, QUEUE_MAX_EVENTS - first),
                        self->dropped - self->dropped_reported, self->closing};
}

static Delivery offer(Queue *self, const EventBatch *batch) {
    g_autoptr(GError) error = NULL;
    Delivery delivery = self->sink.deliver(batch, self->sink.data, &error);
    if (delivery == BATCH_REFUSED && deadline_passed(self->next_warning)) {
        self->next_warning = deadline_in(QUIET_SECONDS);
        log_warn("telemetry %s are being dropped: %s", self->sink.name, error->message);
    } else if (delivery == BATCH_DEFERRED && batch->last && batch->count) {
        log_warn("the last telemetry %s are dropped: %s", self->sink.name, error->message);
    }
    for (size_t i = 0; i < batch->count && delivery != BATCH_DEFERRED; i++)
        g_free(batch->events[i]);
    return delivery;
}

/* Hands on what waits now. Later events gather for the next tick, so that batches stay large. */
static void drain_locked(Queue *self) {
    guint64 until = self->added;
    do {
        EventBatch batch = next_batch_locked(self, until);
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
    Queue *self = data;
    LOCK(&self->lock);
    while (!self->ended) {
        Deadline tick = deadline_in(self->sink.tick_seconds);
        while (!self->closing && !self->hurried && cond_wait_until(&self->work, &self->lock, tick))
            continue;
        bool last = self->closing;
        self->hurried = false;
        drain_locked(self);
        self->hurried |= !self->failing && self->added - self->removed >= QUEUE_BATCH_EVENTS;
        self->ended = last;
    }
    pthread_cond_broadcast(&self->progress);
    return NULL;
}

Queue *queue_new(const Sink *sink, GError **error) {
    g_autofree Queue *self = g_new0(Queue, 1);
    self->sink = *sink;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work, NULL);
    pthread_cond_init(&self->progress, NULL);
    return thread_start(&self->thread, run, self, error) ? g_steal_pointer(&self) : NULL;
}

static void hurry_locked(Queue *self) {
    self->hurried = true;
    pthread_cond_signal(&self->work);
}

void queue_add(Queue *self, const Event *event) {
    size_t size = 0;
    g_autofree Event *copy = event_copy(event, &size);
    LOCK(&self->lock);
    if (self->added - self->removed == QUEUE_MAX_EVENTS || self->bytes + size > QUEUE_MAX_BYTES) {
        self->dropped++;
        return;
    }
    size_t place = self->added++ % QUEUE_MAX_EVENTS;
    self->events[place] = g_steal_pointer(&copy);
    self->sizes[place] = (guint32)size;
    self->bytes += size;
    if (self->added - self->removed == QUEUE_BATCH_EVENTS && !self->failing)
        hurry_locked(self);
}

void queue_flush(Queue *self, Deadline deadline) {
    LOCK(&self->lock);
    guint64 until = self->added;
    guint64 failures = self->failures;
    if (self->removed < until)
        hurry_locked(self);
    while (self->removed < until && self->failures == failures &&
           cond_wait_until(&self->progress, &self->lock, deadline))
        continue;
}

QueueHealth queue_health(Queue *self) {
    LOCK(&self->lock);
    return (QueueHealth){self->added - self->removed, self->dropped, self->failing};
}

void queue_close(Queue *self) {
    LOCK(&self->lock);
    self->closing = true;
    pthread_cond_signal(&self->work);
}

static bool await_end(Queue *self, Deadline deadline) {
    LOCK(&self->lock);
    while (!self->ended && cond_wait_until(&self->progress, &self->lock, deadline))
        continue;
    return self->ended;
}

bool queue_finish(Queue *self, Deadline deadline) {
    queue_close(self);
    if (!await_end(self, deadline))
        return false;
    pthread_join(self->thread, NULL);
    for (guint64 i = self->removed; i < self->added; i++)
        g_free(self->events[i % QUEUE_MAX_EVENTS]);
    pthread_cond_destroy(&self->work);
    pthread_cond_destroy(&self->progress);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
    return true;
}
