/* health.h: what this process last saw of a backend, and sharing that with the others through the store.
 * status.h puts all processes' sightings together.
 *
 * A NULL `user` stands for the connection of callers with no user, which also lists for everyone.
 *
 * Threads: any, without the Ingest's lock. */
#pragma once
#include "ingest/ingest.h"
#include "store/tables/listings.h"

/* NULL if this process has not tried the backend for that user. */
StoredStatus *health_observe(Ingest *self, const ServerSpec *spec, const char *user);
/* Stores that, unless the store knows as much already. */
bool health_record(Ingest *self, const ServerSpec *spec, const char *user, GError **error);
/* The same in the background. */
void health_record_soon(Ingest *self, const ServerSpec *spec, const char *user);
