/* linear.h: a dense layer in int8. Weights are scaled by output, and activations by token.
 *
 * Threads: immutable once loaded. */
#pragma once
#include "encoder/weights.h"
#include "encoder/workspace.h"

typedef struct {
    size_t inputs, outputs;
    float *gains; /* [inputs]: what each input is multiplied by, and its weights were divided by */
    void *packed;
    Channels channels;
} Linear;

/* Loads NAME.weight [outputs, inputs] and NAME.bias for each of the NULL-terminated `names`. Several are
 * stacked into one layer, whose outputs are theirs side by side. `sizes` has the typical size of each input,
 * or is NULL. Clear the layer even if this fails. */
bool linear_load(Linear *self, const Weights *weights, const char *const *names, size_t inputs,
                 size_t outputs, const float *sizes, Workspace *workspace, GError **error);
void linear_clear(Linear *self);

/* out[rows, outputs] = in[rows, inputs] · weightsᵀ + bias, then GELU if asked. `out` may be `in`, unless
 * there are more outputs than inputs. */
bool linear_apply(const Linear *self, const float *in, size_t rows, bool gelu, float *out,
                  Workspace *workspace, GError **error);
