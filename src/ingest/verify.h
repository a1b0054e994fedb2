/* verify.h: a listing is a cache, so look again where it may be wrong. A call can switch tools on, and not
 * every backend says so. Nor is a caller told that a tool does not exist on the word of an old listing.
 *
 * Threads: any. */
#pragma once
#include "base/cancel.h"
#include "catalog/scope.h"

typedef struct Ingest Ingest;

/* Has the backend listed again shortly. However many calls it takes, that is once in two seconds. */
void verify_after_call(Ingest *self, const ServerSpec *spec, const char *user);
/* The scheduler's part of that, with the Ingest's lock held. */
void verify_called_locked(Ingest *self);

/* These two list now, and wait until the snapshot has the outcome or the deadline has passed. The first
 * starts a command that is stopped. The second looks only at what this caller has called since its last
 * listing. */
void verify_server(Ingest *self, const ServerSpec *spec, const char *user, Deadline deadline, Cancel *cancel);
void verify_scope(Ingest *self, const Scope *scope, Deadline deadline, Cancel *cancel);
/* The same however the backend last fared: for everyone, and for each of `users` (NULL-terminated). */
void verify_health(Ingest *self, const ServerSpec *spec, const char *const *users, Deadline deadline,
                   Cancel *cancel);
