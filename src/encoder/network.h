/* network.h: a BERT encoder with int8 weights, optionally changed by an adapter.
 *
 * An adapter is a safetensors file, whose entries docs/encoder.md lists. Any other tensor is an error, since
 * ignoring it would give a network that was never trained.
 *
 * Ownership: borrows its CoreLimiter, and keeps the weights file open to read word embeddings from.
 * Threads:   immutable; any number of threads may run it at once. */
#pragma once
#include "encoder/batch.h"
#include "encoder/core_limiter.h"

typedef struct Network Network;

typedef struct {
    const char *folder;  /* holds config.json and model.safetensors */
    const char *digest;  /* identifies those files and the adapter, for the fingerprint */
    const void *adapter; /* NULL for none; only read while loading */
    size_t adapter_size;
    bool cached; /* keep the packed weights in the user's cache */
} NetworkSource;

Network *network_load(const NetworkSource *source, CoreLimiter *cores, GError **error);
void network_free(Network *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Network, network_free)

/* Returns a row of network_width() floats for each token (see Sequence.offset), for g_free(). A sequence's
 * result does not depend on the rest of its batch. Fails only if the weights file can no longer be read. Give
 * indexing batches any size: they yield to searches every few milliseconds. */
float *network_run(const Network *self, const Batch *batch, Priority priority, GError **error);
/* Of `count` such rows; zeros if there are none. */
void states_mean(const float *restrict states, size_t count, size_t width, float *restrict mean);

size_t network_width(const Network *self);
size_t network_vocabulary_size(const Network *self);

/* 32 hex digits that change whenever the weights do: the key for stored vectors. */
const char *network_fingerprint(const Network *self);

/* The adapter's tensor `name` (such as "head.fit.weight"), row-major, with its number of values
 * in `count`. NULL if there is none. Borrowed. */
const float *network_head(const Network *self, const char *name, size_t *count);
/* out[count, outputs] = states · Wᵀ, for such a tensor W whose outputs are a multiple of 32. */
void network_project(const Network *self, const char *name, const float *states, size_t count, float *out);
