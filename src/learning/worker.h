/* worker.h: the thread that stores queued events, has them labelled, and keeps a RerankerCache up to date.
 *
 * Ownership: borrows the Store, the Models and the RerankerCache.
 * Threads:   any. The lock is never held during work. */
#pragma once
#include "learning/events.h"
#include "learning/reranker_cache.h"

enum { MAX_QUEUED_EVENTS = 4096 };

typedef struct Worker Worker;

/* `only` (may be NULL) is as for reranker_cache_refresh. */
Worker *worker_new(Store *store, Models *models, RerankerCache *cache, const char *only);
void worker_start(Worker *self); /* later calls do nothing */
/* Takes the items of `events`, or leaves them there if the queue is full. It sets their time. */
void worker_add(Worker *self, GPtrArray *events);
/* Until the RerankerCache has been loaded once, or cannot be. */
void worker_await(Worker *self, Deadline deadline);
/* Has the queue written, and frees it. False, with nothing freed, if the thread is still busy at the
 * deadline. */
bool worker_finish(Worker *self, Deadline deadline);
