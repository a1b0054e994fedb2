/* batch.h: tokenized texts for a network, packed end to end with no padding.
 *
 * Ownership: borrows its tokenizer; texts are not kept.
 * Threads:   one thread adds; any number may then read. */
#pragma once
#include "encoder/tokenizer.h"

enum { SEQUENCE_MAX_TOKENS = 512 }; /* larger limits are cut to this */
enum { SPECIAL_TOKENS = 2 };        /* [CLS] and [SEP] */

typedef struct Batch Batch;

typedef struct {
    const Token *tokens; /* with [CLS] and [SEP]; valid until the batch next changes */
    size_t length;
    size_t offset; /* tokens in the batch before this sequence: its first row of states */
} Sequence;

Batch *batch_new(const Tokenizer *tokenizer);
void batch_free(Batch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Adds "[CLS] text [SEP]" and returns its index. As in Python's `max_length`, `max_tokens`
 * counts the two special tokens. */
size_t batch_add(Batch *self, const char *text, size_t max_tokens);

/* The same sequences, less their special tokens. */
Batch *batch_without_specials(const Batch *self);

size_t batch_size(const Batch *self);        /* sequences */
size_t batch_token_count(const Batch *self); /* tokens of all sequences */
Sequence batch_sequence(const Batch *self, size_t index);
