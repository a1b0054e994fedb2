/* latch.h: a descriptor that becomes readable once, and stays so, to end waits in poll() and the like.
 *
 * Ownership: a Latch lives in its owner's struct. Threads: any may open it or watch `fd`. */
#pragma once
#include <stdbool.h>

typedef struct {
    int fd; /* to watch, and never to read */
    int writer;
} Latch;

/* False, with errno set, if there are no descriptors left. */
bool latch_init(Latch *self);
void latch_open(Latch *self);
void latch_clear(Latch *self);
