/* stderr_tail.h: the end of what a backend has written to standard error.
 *
 * Threads: any. */
#pragma once
#include "config/spec.h"

typedef struct Tail Tail;

Tail *tail_new(void);
void tail_free(Tail *self);

void tail_reset(Tail *self);
void tail_append(Tail *self, const char *data, size_t size);
/* At most `max_bytes` of whole lines, printable and with the backend's secrets masked. NULL if there is none.
 */
char *tail_text(Tail *self, const ServerSpec *spec, size_t max_bytes);
