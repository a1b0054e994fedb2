/* publish.h: turns the tracked backends into the next snapshot. */
#pragma once
#include "ingest/pipeline.h"

/* Stages prefer request_publication_locked, which lets changes that come close together share a snapshot. */
void publish_now_locked(Ingest *self);
