/* briefings.h: which conversations have been given which servers' instructions.
 *
 * It lives in memory, so another replica or a restart gives them again: the harmless way to be wrong. For the
 * same reason it forgets what has gone unused for a while, since one connection often outlives a model's
 * context.
 *
 * Threads: any. */
#pragma once
#include "catalog/catalog.h"

typedef struct Briefings Briefings;

Briefings *briefings_new(void);
void briefings_free(Briefings *self);

/* Whether the conversation has the server's present instructions. From now on it counts as having them. */
bool briefings_repeat(Briefings *self, const char *conversation, const Server *server);
