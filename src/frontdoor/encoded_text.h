/* encoded_text.h: a text as the local classifier compares it, and a cache of those that recur: sources'
 * heads, and presets' descriptions and examples.
 *
 * Ownership: counted references.
 * Threads:   an EncodedText is immutable; any thread may use the cache. */
#pragma once
#include "encoder/loader.h"
#include "frontdoor/classifier_weights.h"

typedef struct {
    int8_t direction[STATE_WIDTH]; /* from the centre, quantised */
    float focus;                   /* in a request; it sums to 1 over the text */
} EncodedToken;

typedef struct {
    RefCount refs;
    float vector[STATE_WIDTH];                   /* the mean state, at unit length */
    float asked[STATE_WIDTH], said[STATE_WIDTH]; /* its direction as a request, and as a description */
    DoorReading reading;                         /* as a request */
    GArray *terms;                               /* of Term */
    size_t count;
    EncodedToken tokens[]; /* without [CLS] and [SEP] */
} EncodedText;

EncodedText *encoded_text_new(const DoorWeights *weights, const ModelSet *models, const char *text,
                              GError **error);
void encoded_text_unref(EncodedText *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EncodedText, encoded_text_unref)

bool encoded_text_has(const EncodedText *self, Term term);
/* How well the request's tokens, weighted by their focus, find counterparts in any of the texts: 0 to 1. */
float encoded_text_align(const EncodedText *request, EncodedText *const *texts, size_t count);

typedef struct EncodedTextCache EncodedTextCache;

EncodedTextCache *encoded_text_cache_new(void);
void encoded_text_cache_free(EncodedTextCache *self);
/* As encoded_text_new(). One cache serves one set of weights and models. */
EncodedText *encoded_text_cache_get(EncodedTextCache *self, const DoorWeights *weights,
                                    const ModelSet *models, const char *text, GError **error);
