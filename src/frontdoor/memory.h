/* memory.h: training's requests, each with the source or preset that owns it. They link a request with a
 * source or preset that shares no word with it. training/door_memory.py explains how.
 *
 * Ownership: part of the DoorWeights.
 * Threads:   immutable. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { STATE_WIDTH = 384, KEY_WIDTH = 192 };

typedef struct {
    float *projection; /* [KEY_WIDTH, STATE_WIDTH] */
    float *owners;     /* [key_count]: a row of `values` */
    /* Unit vectors, read where they lie in the binary: each request's, and each owner's. */
    const int8_t *keys;   /* [key_count, KEY_WIDTH] */
    const int8_t *values; /* [value_count, STATE_WIDTH] */
    size_t key_count, value_count;
} Memory;

/* Each owner's share of the requests that are like this one, for g_free(). `asked` is its direction from the
 * centre of requests. */
float *memory_recall(const Memory *self, const float *asked);
/* The log of how much more than by chance the owners that were recalled are those that `said` resembles.
 * `said` is a direction from the centre of descriptions, of any length. */
float memory_kinship(const Memory *self, const float *recalled, const float *said);
