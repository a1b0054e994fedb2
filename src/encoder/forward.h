/* forward.h: BERT's forward pass over some tokens of a batch, on one core.
 *
 * It goes in stages, which are cut just before each layer's attention, since only attention reads other
 * tokens than its own. So several cores can share even one sequence, if they keep in step. */
#pragma once
#include "encoder/batch.h"
#include "encoder/bert.h"

/* Whole sequences, from `first` up to `end`, and the memory that holds a row for each of their tokens. */
typedef struct {
    const Bert *bert;
    const Batch *batch;
    size_t first, end;
    float *states; /* [tokens, width]; final after the last stage */
    /* [tokens, 3 × width]: queries, keys and values. A stage reads one and writes the other. On one core they
     * may be the same. */
    float *projections[2];
} Forward;

size_t forward_tokens(const Forward *self);
size_t forward_stages(const Bert *bert);

/* For `rows` tokens from `top`. The stage before must have ended for all tokens. Only the first can fail. */
bool forward_stage(const Forward *self, size_t stage, size_t top, size_t rows, Workspace *workspace,
                   GError **error);
