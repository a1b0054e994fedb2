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

typedef enum {
    BRIEFED_NOT,
    BRIEFED_IN_PASSING, /* beside an alternative, or in an answer that the host may well ask for again */
    BRIEFED_FULLY,
} Briefed;

/* Records an occasion to give the server's present instructions. False if the conversation has had them on
 * one as good. */
bool briefings_are_due(Briefings *self, const char *conversation, const Server *server, Briefed occasion);
