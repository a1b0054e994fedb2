/* pending_registrations.h: how an addition in the background stands, left in the store for the other
 * replicas.
 *
 * A note is the JSON of a Status, and lasts PENDING_NOTE_SECONDS. Writing one is best effort: the replica
 * that runs the pending registration knows without it.
 *
 * Threads: any. */
#pragma once
#include "ingest/status.h"

#define PENDING_NOTE_SECONDS 600

/* That it is starting or, with an `error`, that it has failed. */
void pending_note_put(Store *store, const ServerSpec *spec, const char *error);
/* NULL if there is none, or it has been withdrawn. The caller frees it. */
char *pending_note_get(Store *store, Tier tier, const char *owner, const char *id);

/* False if there was none. A pending registration that is still running gives up when it sees this. */
bool pending_note_withdraw(Store *store, Tier tier, const char *owner, const char *id);
bool pending_note_is_withdrawn(Store *store, const ServerSpec *spec);
