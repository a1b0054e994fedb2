/* bert.h: the weights of a BERT encoder, and reading them from a model's folder.
 *
 * Threads: immutable once loaded. */
#pragma once
#include "encoder/batch.h"
#include "encoder/kernels/linear.h"

typedef struct {
    Linear query_key_value; /* width -> 3 × width */
    Linear attention_out;   /* width -> width */
    Norm attention_norm;
    Linear expand;   /* width -> inner */
    Linear contract; /* inner -> width */
    Norm output_norm;
    bool feeds_forward; /* if not, those two Linears are empty */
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
    /* [layer_count, SPECIAL_TOKENS, 2 × width]: the keys and values that stand in for [CLS] and [SEP], which
     * then do not run. NULL if they do. */
    float *sinks;
    GBytes *packed; /* what the layers' Linears point into */
} Bert;

/* `adapter` may be NULL, and is not kept. `cache_key`, unless NULL, names both for packed_cache.h. */
Bert *bert_load(const char *folder, const Safetensors *adapter, const char *cache_key, CoreLimiter *cores,
                GError **error);
void bert_free(Bert *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bert, bert_free)
