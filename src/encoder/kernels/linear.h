/* linear.h: a dense layer in int8. Weights are scaled by output, and activations by token.
 *
 * Threads: immutable once loaded. */
#pragma once
#include "encoder/weights.h"
#include "encoder/workspace.h"

enum { LINEAR_MAX_ROWS = 64 }; /* multiplied at once, so that their bytes stay in the cache */

/* It points into memory that is laid out the same in every process, so that a file can hold it. */
typedef struct {
    size_t inputs, outputs;
    float *gains; /* [inputs]: what each input is multiplied by, and its weights were divided by */
    int8_t *packed;
    Channels channels;
} Linear;

/* How many bytes a layer of this shape takes: a multiple of a cache line. */
size_t linear_size(size_t inputs, size_t outputs);
Linear linear_at(void *memory, size_t inputs, size_t outputs);

/* Fills the layer from NAME.weight and NAME.bias, for each of the NULL-terminated `names`. Several are
 * stacked, with their outputs side by side. `sizes` has the typical size of each input, or is NULL. */
bool linear_load(Linear *self, const Weights *weights, const char *const *names, const float *sizes,
                 Workspace *workspace, GError **error);

/* out[rows, outputs] = in[rows, inputs] · weightsᵀ + bias, then GELU if asked. `out` may be `in`, unless
 * there are more outputs than inputs. */
void linear_apply(const Linear *self, const float *in, size_t rows, bool gelu, float *out,
                  Workspace *workspace);
