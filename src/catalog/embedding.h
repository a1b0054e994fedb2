/* embedding.h: the stored form of all that the encoder says of one tool.
 *
 * A header, then a passage for each view and each operation: its size, its vector, its tokens' weights and
 * their codes. Numbers are in the machine's byte order, which is little-endian on every supported one. */
#pragma once
#include "catalog/dense.h"
#include "catalog/token_codes.h"
#include "catalog/views.h"

#define EMBEDDING_FORM "4" /* part of the storage key: change it with the layout or the token limits */

/* One text of a tool, as the encoder read it. */
typedef struct {
    Vector vector;
    TokenCodes codes;
} Passage;

typedef struct {
    size_t count;      /* VIEW_COUNT, and one more for each operation */
    Passage *passages; /* one block with what they point to, for g_free() */
} Embedding;

/* Appends a GBytes for each of `count` tools to `out`. */
bool embeddings_make(const Tokenizer *tokenizer, const Network *network, const Views *views, size_t count,
                     GPtrArray *out, GError **error);

/* False, leaving nothing to free, if the sizes do not agree. */
bool embedding_read(GBytes *bytes, Embedding *out);
