/* encoded_text.h: a text as the local classifier compares it, and a cache of those that recur: sources'
 * heads, and presets' descriptions and examples.
 *
 * Ownership: counted references.
 * Threads:   a Passage is immutable; any thread may use the cache. */
#pragma once
#include "encoder/loader.h"
#include "frontdoor/classifier_weights.h"

typedef enum { AS_REQUEST, AS_HEAD, ROLE_COUNT } Role;

typedef struct {
    int8_t direction[STATE_WIDTH]; /* from the centre, quantised */
    float focus;                   /* in a request; it sums to 1 over the passage */
} PassageToken;

typedef struct {
    RefCount refs;
    float vector[STATE_WIDTH];             /* the mean state, at unit length */
    float topics[ROLE_COUNT][TOPIC_WIDTH]; /* of unit length */
    float needs[NEED_COUNT];               /* as a request */
    float public_chance;                   /* as a head: that it serves the outside world's data */
    size_t count;
    PassageToken tokens[]; /* without [CLS] and [SEP] */
} Passage;

Passage *passage_new(const DoorWeights *weights, const ModelSet *models, const char *text, GError **error);
void passage_unref(Passage *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Passage, passage_unref)

/* What the likeness of the two texts adds to the logit that `source` answers `request`. */
float passage_match(const DoorWeights *weights, const Passage *request, const Passage *source);

typedef struct PassageCache PassageCache;

PassageCache *passage_cache_new(void);
void passage_cache_free(PassageCache *self);
/* As passage_new(). One cache serves one set of weights and models. */
Passage *passage_cache_get(PassageCache *self, const DoorWeights *weights, const ModelSet *models,
                           const char *text, GError **error);
