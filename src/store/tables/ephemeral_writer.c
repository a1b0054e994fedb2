/* Invariants:
 * - Writes reach the store in the order of their puts, one at a time, so a later text replaces an earlier.
 * - A Write is in `queued` or in `overflow`, never both, and `bytes` and `texts` cover exactly those. Only
 * the writing job takes one out of `queued`, so it reads the head's rows without the lock.
 * - While `queued` is not empty, the job is running or about to. */
#include "store/tables/ephemeral_writer.h"

#include "base/backoff.h"
#include "base/cancel.h"
#include "base/thread_pool.h"

#include <string.h>

#define MOMENT_SECONDS 0.3
#define CLOSING_SECONDS 1
#define MAX_UNWRITTEN_BYTES (64 << 20)
#define ROW_OVERHEAD_BYTES 128
#define RETRY_BACKOFF ((Backoff){0.1, 2})

typedef struct {
    bool settled;
    GError *error;
} Outcome;

typedef struct {
    EphemeralOptions options;
    GStringChunk *strings;
    EphemeralEntry *entries;
    size_t count, bytes;
    Deadline expires_at;
    Outcome *outcome; /* on the stack of its put, for as long as that waits */
} Write;

struct EphemeralWriter {
    Store *store;
    ThreadPool *thread;
    Cancel closing;

    pthread_mutex_t lock; /* guards the rest, and each Write's `outcome` */
    pthread_cond_t settled;
    GQueue queued;
    GQueue overflow;   /* refused at their kind's limit after their put had returned, and so kept here */
    GHashTable *texts; /* by kind and name; borrowed from the latest Write of each */
    size_t bytes;
    bool behind;
    GError *outage; /* why the last write failed, unless the store was only locked */
};

EphemeralWriter *ephemeral_writer_new(Store *store) {
    EphemeralWriter *self = g_new(EphemeralWriter, 1);
    *self = (EphemeralWriter){.store = store,
                              .thread = thread_pool_new(1),
                              .closing = CANCEL_INIT,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .settled = PTHREAD_COND_INITIALIZER,
                              .texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return self;
}

static char *key_of(const char *kind, const char *name) {
    return g_strconcat(kind, "\n", name, NULL);
}

static const char *keep(Write *write, const char *text) {
    write->bytes += text ? strlen(text) : 0;
    return text ? g_string_chunk_insert(write->strings, text) : NULL;
}

static Write *write_new(const EphemeralOptions *options, const EphemeralEntry *entries, size_t count) {
    Write *write = g_new(Write, 1);
    *write = (Write){.options = *options,
                     .strings = g_string_chunk_new(256),
                     .entries = g_new(EphemeralEntry, count),
                     .count = count,
                     .bytes = count * ROW_OVERHEAD_BYTES,
                     .expires_at = deadline_in(options->seconds)};
    write->options.owner.definition = keep(write, options->owner.definition);
    write->options.owner.user = keep(write, options->owner.user);
    for (size_t i = 0; i < count; i++) {
        write->entries[i].name = keep(write, entries[i].name);
        write->entries[i].text = keep(write, entries[i].text);
    }
    return write;
}

static void enqueue_locked(EphemeralWriter *self, Write *write) {
    for (size_t i = 0; i < write->count; i++)
        g_hash_table_insert(self->texts, key_of(write->options.kind, write->entries[i].name),
                            (char *)write->entries[i].text);
    self->bytes += write->bytes;
    g_queue_push_tail(&self->queued, write);
}

static void forget_locked(EphemeralWriter *self, Write *write) {
    g_assert(!write->outcome && self->bytes >= write->bytes);
    for (size_t i = 0; i < write->count; i++) {
        g_autofree char *key = key_of(write->options.kind, write->entries[i].name);
        if (g_hash_table_lookup(self->texts, key) == write->entries[i].text)
            g_hash_table_remove(self->texts, key);
    }
    self->bytes -= write->bytes;
    g_string_chunk_free(write->strings);
    g_free(write->entries);
    g_free(write);
}

static void expire_overflow_locked(EphemeralWriter *self) {
    for (Write *oldest; (oldest = g_queue_peek_head(&self->overflow)) && deadline_passed(oldest->expires_at);)
        forget_locked(self, g_queue_pop_head(&self->overflow));
}

/* Acts on an attempt at the head of the queue. False if that should be tried again. */
static bool settle_locked(EphemeralWriter *self, const GError *error) {
    Write *write = g_queue_peek_head(&self->queued);
    bool locked = g_error_matches(error, STORE_ERROR, STORE_ERROR_BUSY);
    bool at_limit = g_error_matches(error, STORE_ERROR, STORE_ERROR_INVALID);
    bool done = !error || at_limit || g_error_matches(error, STORE_ERROR, STORE_ERROR_NOT_FOUND);
    g_clear_error(&self->outage);
    self->outage = done || locked ? NULL : g_error_copy(error);
    Outcome *outcome = g_steal_pointer(&write->outcome);
    if (outcome) {
        *outcome = (Outcome){true, error && !locked ? g_error_copy(error) : NULL};
        pthread_cond_broadcast(&self->settled);
    }
    if (!done && !deadline_passed(write->expires_at)) {
        self->behind = true;
        return false;
    }
    g_queue_pop_head(&self->queued);
    self->behind &= self->queued.length > 0;
    if (at_limit && !outcome)
        g_queue_push_tail(&self->overflow, write);
    else
        forget_locked(self, write);
    return true;
}

/* One of these is pushed for each Write. */
static void write_next(void *data) {
    EphemeralWriter *self = data;
    pthread_mutex_lock(&self->lock);
    const Write *write = g_queue_peek_head(&self->queued);
    pthread_mutex_unlock(&self->lock);
    bool done = false;
    for (guint retries = 0; !done && !cancel_requested(&self->closing); retries++) {
        g_autoptr(GError) error = NULL;
        ephemeral_put(self->store, &write->options, write->entries, write->count, &error);
        pthread_mutex_lock(&self->lock);
        done = settle_locked(self, error);
        pthread_mutex_unlock(&self->lock);
        if (!done)
            cancel_sleep(&self->closing, deadline_in(backoff_seconds(RETRY_BACKOFF, retries)));
    }
}

bool ephemeral_writer_put(EphemeralWriter *self, const EphemeralOptions *options,
                          const EphemeralEntry *entries, size_t count, GError **error) {
    g_assert(!options->once); /* whoever needs the store's verdict must wait for it */
    LOCK(&self->lock);
    expire_overflow_locked(self);
    if (self->bytes > MAX_UNWRITTEN_BYTES)
        return fail(error, SB_ERROR_LIMIT, "over %d MB wait to be stored", MAX_UNWRITTEN_BYTES >> 20);
    if (!thread_pool_push(self->thread, write_next, self, error))
        return false;
    Write *write = write_new(options, entries, count);
    enqueue_locked(self, write);
    if (self->behind)
        return !self->outage || fail(error, SB_ERROR_UNAVAILABLE, "%s", self->outage->message);

    Outcome outcome = {0};
    write->outcome = &outcome;
    for (Deadline deadline = deadline_in(MOMENT_SECONDS);
         !outcome.settled && cond_wait_until(&self->settled, &self->lock, deadline);)
        continue;
    if (!outcome.settled) {
        write->outcome = NULL;
        self->behind = true;
    }
    if (outcome.error)
        g_propagate_error(error, outcome.error);
    return !outcome.error;
}

static char *find_unwritten(EphemeralWriter *self, const char *kind, const char *name) {
    g_autofree char *key = key_of(kind, name);
    LOCK(&self->lock);
    expire_overflow_locked(self);
    return g_strdup(g_hash_table_lookup(self->texts, key));
}

/* In this order, since a text leaves memory only once the store has it. */
char *ephemeral_writer_get(EphemeralWriter *self, const char *kind, const char *name) {
    char *text = find_unwritten(self, kind, name);
    return text ? text : ephemeral_get(self->store, kind, name);
}

bool ephemeral_writer_close(EphemeralWriter *self) {
    thread_pool_wait(self->thread, deadline_in(MOMENT_SECONDS));
    cancel_request(&self->closing);
    if (!thread_pool_wait(self->thread, deadline_in(CLOSING_SECONDS)))
        return false;
    thread_pool_free(self->thread);
    for (Write *left; (left = g_queue_pop_head(self->queued.length ? &self->queued : &self->overflow));)
        forget_locked(self, left);
    g_hash_table_unref(self->texts);
    g_clear_error(&self->outage);
    g_free(self);
    return true;
}
