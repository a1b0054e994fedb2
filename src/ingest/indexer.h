/* indexer.h: turns a listing's text, fresh or stored, into a searchable Listing, and stores what was new. */
#pragma once
#include "ingest/pipeline.h"

void indexer_run(void *job);
/* Gives a backend its stored listing, with vectors only if none has to be made. False if there is none.
 * It waits until `models_due` for a model that is loading. */
bool indexer_warm(Ingest *self, TrackedBackend *tracked, Deadline models_due);
/* The lock under which a backend's listing and vectors are made and stored. */
StoreLock *indexer_lock(Store *store, const char *definition, Cancel *cancel, GError **error);
