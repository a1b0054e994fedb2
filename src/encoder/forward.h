/* forward.h: BERT's forward pass over some sequences of a batch, on one core. */
#pragma once
#include "encoder/batch.h"
#include "encoder/bert.h"

/* The final states of sequences `first` up to `end`: [tokens, width]. They live in the workspace. */
const float *forward(const Bert *bert, const Batch *batch, size_t first, size_t end, Workspace *workspace,
                     GError **error);
