/* bert.h: the weights of a BERT encoder, and reading them from a model's folder.
 *
 * Threads: immutable once loaded. */
#pragma once
#include "encoder/kernels/linear.h"

typedef struct {
    Linear query_key_value; /* width -> 3 × width */
    Linear attention_out;   /* width -> width */
    Norm attention_norm;
    Selection neurons; /* of `inner`, those that the adapter keeps */
    Linear expand;     /* width -> neurons */
    Linear contract;   /* neurons -> width */
    Norm output_norm;
} Layer;

typedef struct {
    size_t width, inner, heads, vocabulary, layer_count;
    float epsilon;
    Safetensors *file;
    const Tensor *words; /* [vocabulary, width]: half of the model, so it stays in `file` */
    float *positions;    /* [SEQUENCE_MAX_TOKENS or more, width] */
    float *types;        /* [2, width]; a single text uses only the first */
    Norm embedding_norm;
    Layer *layers;
    GBytes *packed; /* what the layers' Linears point into */
} Bert;

/* `adapter` may be NULL, and is not kept. `cache_key`, unless NULL, names both for packed_cache.h. */
Bert *bert_load(const char *folder, const Safetensors *adapter, const char *cache_key, CoreLimiter *cores,
                GError **error);
void bert_free(Bert *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bert, bert_free)
