/* store_sync.h: keeps up with what other processes and replicas have written to the store. */
#pragma once
#include "ingest/pipeline.h"

/* For both, `data` is the Ingest. */
void store_sync_run(void *data);
void store_sync_hear(const char *topic, void *data);
/* Tracks each user who has a stored listing, and has changed listings loaded. */
bool store_sync_listings(Ingest *self, GError **error);
