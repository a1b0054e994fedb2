/* embedding.h: the stored form of all that the encoder says of one tool.
 *
 * In order: a Preamble, a vector for each view, the weights of the description view's tokens, their codes.
 * Numbers are in the machine's byte order, which is little-endian on every supported one. */
#pragma once
#include "catalog/token_codes.h"
#include "catalog/views.h"

#define EMBEDDING_FORM "1" /* part of the storage key: change it with the layout or the token limits */

typedef struct {
    guint32 width; /* padded */
    guint32 tokens;
    float branded; /* how surely the tool's text names a product */
    float steps[VIEW_COUNT];
} Preamble;

/* Appends a GBytes for each of `count` tools to `out`. */
bool embeddings_make(const Tokenizer *tokenizer, const Network *network, const Views *views, size_t count,
                     GPtrArray *out, GError **error);

/* Copies the preamble, and gives the bytes after it; NULL if the sizes do not agree. */
const int8_t *embedding_open(GBytes *embedding, Preamble *preamble);
/* A copy of the codes in what embedding_open gave. */
TokenCodes embedding_codes(const Preamble *preamble, const int8_t *body);
