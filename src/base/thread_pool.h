/* thread_pool.h: a queue of jobs, and up to a number of threads that exist only while it has any.
 *
 * Threads: any. A job may push jobs, and the caller may hold locks that jobs take. */
#pragma once
#include "base/sync.h"

typedef struct Crew Crew;

Crew *crew_new(guint max_threads, void (*run)(void *job, void *data), void *data);
/* Waits until every job has run. */
void crew_free(Crew *self);

/* An urgent job goes before those that wait. */
void crew_push(Crew *self, void *job, bool urgent);
bool crew_is_idle(Crew *self);
