/* losses.h: notice that the store is no longer the one that was here, and say so until someone has dealt with
 * it, by a restore or by accepting it.
 *
 * A store cannot remember its own loss. So the state folder notes the id of the store last seen at each
 * location, and whoever finds another there writes the loss into that one, where every replica reads it.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

#define STORE_LOSS_FIX                                                                                 \
    "Bring back a backup with `switchboard restore FILE`, or run `switchboard store accept` to go on " \
    "without it."

/* Looks for a loss. `loss` is set to a description of the latest that is not dealt with, or to NULL. */
bool store_find_loss(Store *store, char **loss, GError **error);
/* Ends the reports. Backups of the lost store stay protected. */
bool store_accept_losses(Store *store, gint64 *accepted, GError **error);
