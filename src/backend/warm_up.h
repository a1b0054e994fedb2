/* warm_up.h: a session's first seconds, in which its list of tools may still be growing. Aggregators and
 * editor bridges answer the handshake first, and load their tools afterwards.
 *
 * Threads: any. */
#pragma once
#include "base/json/span.h"
#include "base/sync.h"

#define WARM_UP_SECONDS 5
#define EMPTY_WARM_UP_SECONDS 60 /* for as long as it lists no tool at all */

typedef struct {
    _Atomic Deadline began;
    _Atomic Deadline lingers_until; /* a command that was only listed is left running until then */
    pthread_mutex_t lock;
    GHashTable *names; /* of the tools listed during it; may be NULL */
} WarmUp;
#define WARM_UP_INIT ((WarmUp){.lock = PTHREAD_MUTEX_INITIALIZER})

void warm_up_begin(WarmUp *self); /* once the handshake is over */
void warm_up_clear(WarmUp *self);
Deadline warm_up_end(const WarmUp *self, double seconds);

/* Notes a JSON array of tools, and gives their number. */
size_t warm_up_note(WarmUp *self, Span tools);
/* Whether it is too early to call this tool: it has not been listed, and still may be. */
bool warm_up_awaits(WarmUp *self, Span call_params);
