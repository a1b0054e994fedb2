/* followers.h: lets a command that has added a registration wait until the routers that run on this machine
 * serve it, so that a script's next request finds it. Routers hear of changes a moment later, and must not
 * ask the store on each request.
 *
 * A router holds a read lock on byte N of a file for each registration number N that it has yet to serve. The
 * locks die with it. They are the process's, so a follower never calls followers_await.
 *
 * Threads: one at a time. */
#pragma once
#include "base/sync.h"
#include "store/store.h"

typedef struct Follower Follower;

/* It starts out having served nothing. If the file cannot be made, nobody waits for it. */
Follower *follower_new(const Store *store);
void follower_free(Follower *self);
/* Says that it is done with the registrations up to this number, and with none after it. */
void follower_acknowledge(Follower *self, gint64 number);

/* False if some router has not acknowledged `number` by the deadline. */
bool followers_await(const Store *store, gint64 number, Deadline deadline);
