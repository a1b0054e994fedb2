/* lister.h: asks backends for their listings, and decides when to ask again. */
#pragma once
#include "ingest/pipeline.h"

void lister_run(void *job);
/* A BackendListener, whose `data` is the Ingest. */
void lister_hear(BackendEvent event, const ServerSpec *spec, const char *user, void *data);
StoredListing *stored_listing_from(ToolList *listed); /* takes its strings */
