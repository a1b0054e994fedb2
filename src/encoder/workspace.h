/* workspace.h: what one core needs to run a network: kernels, and buffers that are kept between
 * runs, so that a search allocates nothing large and memory does not grow with threads.
 *
 * Threads: one at a time; CoreLimiter hands them out. */
#pragma once
#include "encoder/core_limiter.h"
#include "encoder/kernels/kernels.h"

enum { CACHE_LINE = 64 };

typedef enum {
    BUFFER_PROJECTIONS, /* [tokens, 3 × width] */
    BUFFER_WIDE,        /* [tile, inner] */
    BUFFER_CONTEXT,     /* [tokens, width] */
    BUFFER_KEYS,        /* [head width, tokens] */
    BUFFER_SCORES,      /* [a few queries, tokens] */
    BUFFER_QUANTIZED,   /* [tile, inputs] */
    BUFFER_COUNT,
} Buffer;

struct Workspace {
    const Kernels *kernels;
    struct {
        void *data;
        size_t size;
    } buffers[BUFFER_COUNT];
};

Workspace *workspace_new(void);
void workspace_free(Workspace *self);

/* At least `size` bytes, with any contents. Valid until the same buffer is next asked for. */
void *workspace_buffer(Workspace *self, Buffer buffer, size_t size);
