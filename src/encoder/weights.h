/* weights.h: a base model's tensors with an adapter's changes added, as network.h describes them.
 *
 * Large tensors are read a few rows at a time, so that no float copy of the model is ever in memory.
 * Ownership: everything here borrows the two files.
 * Threads:   any; a WeightReader is for one. */
#pragma once
#include "encoder/kernels/kernels.h"
#include "encoder/safetensors.h"

#define WORD_EMBEDDINGS "embeddings.word_embeddings.weight"
#define SINKS "sinks"
#define HEAD_PREFIX "head."

typedef struct {
    const Safetensors *base;
    const Safetensors *adapter; /* may be NULL */
    const Kernels *kernels;
} Weights;

/* Refuses an adapter with a tensor that would have no effect. */
bool weights_check_adapter(const Weights *self, GError **error);

/* The whole tensor, for g_free(). `columns` is a multiple of KERNEL_BLOCK. */
float *weights_read(const Weights *self, const char *name, size_t rows, size_t columns, GError **error);

typedef struct {
    const Weights *weights;
    const Tensor *base, *delta;
    float *lora_a; /* [rank, columns] */
    float *lora_b; /* [rows, rank] */
    size_t rank;
} WeightReader;

/* Declare the reader `g_auto(WeightReader) r = {0}`. */
bool weight_reader_open(WeightReader *self, const Weights *weights, const char *name, size_t rows,
                        size_t columns, GError **error);
bool weight_reader_read(const WeightReader *self, size_t first, size_t rows, float *out, GError **error);
void weight_reader_clear(WeightReader *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WeightReader, weight_reader_clear)
