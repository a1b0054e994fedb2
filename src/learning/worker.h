/* worker.h: the background work of learning: it stores queued events, has them labelled, and keeps a
 * RerankerCache up to date.
 *
 * Ownership: borrows the Store, the Models and the RerankerCache.
 * Threads:   any. The lock is never held during work. */
#pragma once
#include "learning/events.h"
#include "learning/reranker_cache.h"

enum { MAX_QUEUED_SEARCHES_AND_CALLS = 4096 };

typedef struct Worker Worker;

/* `only` (may be NULL) is as for reranker_cache_refresh. */
Worker *worker_new(Store *store, Models *models, RerankerCache *cache, const char *only);
void worker_start(Worker *self); /* later calls do nothing */
/* Takes `events`, those of one search or call, and sets their time. They are dropped if the queue is full. */
void worker_add(Worker *self, GPtrArray *events);
/* Until the RerankerCache has been loaded once, or cannot be. */
void worker_await(Worker *self, Deadline deadline);
/* Has the queue written, and frees it. False, with nothing freed, if the thread is still busy at the
 * deadline. */
bool worker_finish(Worker *self, Deadline deadline);
