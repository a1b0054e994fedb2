/* encoded_text.h: a text as the local classifier compares it, and a cache of those that recur: sources'
 * heads, and presets' descriptions and examples.
 *
 * Ownership: counted references.
 * Threads:   an EncodedText is immutable; any thread may use the cache. */
#pragma once
#include "encoder/loader.h"
#include "frontdoor/classifier_weights.h"

typedef enum { AS_REQUEST, AS_HEAD, ROLE_COUNT } Role;

typedef struct {
    int8_t direction[STATE_WIDTH]; /* from the centre, quantised */
    float focus;                   /* in a request; it sums to 1 over the text */
} EncodedToken;

typedef struct {
    RefCount refs;
    float vector[STATE_WIDTH];             /* the mean state, at unit length */
    float topics[ROLE_COUNT][TOPIC_WIDTH]; /* of unit length */
    float needs[NEED_COUNT];               /* as a request */
    float public_chance;                   /* as a head: that it serves the outside world's data */
    size_t count;
    EncodedToken tokens[]; /* without [CLS] and [SEP] */
} EncodedText;

EncodedText *encoded_text_new(const DoorWeights *weights, const ModelSet *models, const char *text,
                              GError **error);
void encoded_text_unref(EncodedText *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EncodedText, encoded_text_unref)

/* What the likeness of the two texts adds to the logit that `source` answers `request`. */
float encoded_text_match(const DoorWeights *weights, const EncodedText *request, const EncodedText *source);

typedef struct EncodedTextCache EncodedTextCache;

EncodedTextCache *encoded_text_cache_new(void);
void encoded_text_cache_free(EncodedTextCache *self);
/* As encoded_text_new(). One cache serves one set of weights and models. */
EncodedText *encoded_text_cache_get(EncodedTextCache *self, const DoorWeights *weights,
                                    const ModelSet *models, const char *text, GError **error);
