/* users.h: forget a user. Users have no table; they exist through the rows that name them.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

/* One transaction revokes and deletes the user's tokens, and deletes their registrations and their
 * rows in every table. Every topic is notified. `*rows` is how many rows went: 0 for a stranger. */
bool user_remove(Store *store, const char *user, gint64 *rows, GError **error);
