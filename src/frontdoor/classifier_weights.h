/* classifier_weights.h: the local classifier's trained part, models/frontdoor.safetensors, and the sums over
 * it. training/frontdoor.py makes the file, and explains the model.
 *
 * Threads: immutable. */
#pragma once
#include "catalog/token_codes.h"
#include "catalog/words.h"
#include "frontdoor/memory.h"

#include <stdint.h>

enum { HIDDEN_UNITS = 384, SCORER_UNITS = 96 };
enum { SOURCE_FEATURES = 18, PRESET_FEATURES = 23 };

/* What a request asks for: one of the routable default presets, or internal data. */
typedef enum {
    NEED_GENERAL,
    NEED_CODING,
    NEED_REVIEW,
    NEED_RESEARCH,
    NEED_EXPLORE,
    NEED_DATA,
    NEED_COUNT
} Need;

enum { OUTPUT_CHANGE = NEED_COUNT, OUTPUT_ADDED, READER_OUTPUTS };

/* What the Reader makes of a request. Each is a probability, and `needs` sum to 1. */
typedef struct {
    float needs[NEED_COUNT];
    float change; /* it asks for a change to some system */
    float added;  /* it is work that teams add presets for */
} DoorReading;

/* Turns the features of a request and one source, or one preset, into a logit. */
typedef struct {
    float *units; /* [SCORER_UNITS, features + 2]: a unit's weights, its bias, and its weight in the logit */
    float *bias;  /* [1] */
} Scorer;

/* What all texts of a kind share, and so what is taken away before they are compared. */
typedef enum { CENTRE_OF_REQUESTS, CENTRE_OF_DESCRIPTIONS, CENTRE_OF_TOKENS, CENTRE_COUNT } Centre;

/* What the encoder said of one text. */
typedef struct {
    size_t count;        /* of tokens, with [CLS] and [SEP] */
    const uint32_t *ids; /* [count] */
    const float *states; /* [count, STATE_WIDTH] */
} TokenStates;

typedef struct {
    float *token_weight; /* [STATE_WIDTH, HIDDEN_UNITS] */
    float *token_bias;   /* [HIDDEN_UNITS] */
    float *peak, *mean;  /* [HIDDEN_UNITS, READER_OUTPUTS] */
    float *vector;       /* [STATE_WIDTH, READER_OUTPUTS] */
    float *bias;         /* [READER_OUTPUTS] */
    float *grams;        /* [gram_count, 2]: sorted pairs of token ids; the second is 0 for a lone token */
    float *words;        /* [gram_count, READER_OUTPUTS] */
    size_t gram_count;

    float *centres; /* [CENTRE_COUNT, STATE_WIDTH] */
    float *typical; /* [NEED_COUNT, STATE_WIDTH]: the direction of the requests with each need */
    float *focus;   /* [STATE_WIDTH]: how much a request's token says of its topic */
    float *public_weight, *public_bias; /* [STATE_WIDTH], [1]: whether a source speaks of the outside world */
    float *terms; /* [term_count, 3]: the high and low half of a Term, in order, and its rarity */
    size_t term_count;
    Scorer source, preset;
    Memory memory;

    /* What it was trained on: the hash of the encoder's adapter, and that encoder's vector for one text. */
    char *adapter, *probe_text;
    float *probe; /* [STATE_WIDTH] */
} DoorWeights;

DoorWeights *door_weights_load(GError **error);
void door_weights_free(DoorWeights *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DoorWeights, door_weights_free)

DoorReading door_weights_read(const DoorWeights *self, const TokenStates *request);
float door_weights_rarity(const DoorWeights *self, Term term); /* 1 for a word that training seldom saw */
const float *door_weights_centre(const DoorWeights *self, Centre centre);
float scorer_logit(const Scorer *self, const float *features, size_t count);

/* `state`, less `centre` (may be NULL), at unit length. `unit` may be `state`. */
void state_direction(const float *state, const float *centre, float unit[STATE_WIDTH]);
void state_add(float sum[STATE_WIDTH], float scale, const float *state);
float state_dot(const float *a, const float *b);
