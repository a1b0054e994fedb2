/* classifier_weights.h: the local classifier's trained part, models/frontdoor.safetensors, and the sums over
 * it. training/frontdoor.py makes the file, and explains the model.
 *
 * Threads: immutable. */
#pragma once
#include "catalog/token_codes.h"
#include "catalog/words.h"

#include <stdint.h>

enum { STATE_WIDTH = 384, HIDDEN_UNITS = 384, KEY_WIDTH = 128, SCORER_UNITS = 96 };
enum { SOURCE_FEATURES = 19, PRESET_FEATURES = 21 };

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

enum { READER_OUTPUTS = NEED_COUNT + 1 }; /* the last is for a change to some system */

/* What the Reader makes of a request. Each is a probability, and `needs` sum to 1. */
typedef struct {
    float needs[NEED_COUNT];
    float change;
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

    /* The Memory: training's requests, and what the source or preset that owns each says of itself. */
    float *projection; /* [KEY_WIDTH, STATE_WIDTH] */
    float *keys;       /* [key_count, KEY_WIDTH] */
    float *owners;     /* [key_count]: a row of `values` */
    float *values;     /* [value_count, STATE_WIDTH] */
    size_t key_count, value_count;

    /* What it was trained on: the hash of the encoder's adapter, and that encoder's vector for one text. */
    char *adapter, *probe_text;
    float *probe; /* [STATE_WIDTH] */
} DoorWeights;

DoorWeights *door_weights_load(GError **error);
void door_weights_free(DoorWeights *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DoorWeights, door_weights_free)

DoorReading door_weights_read(const DoorWeights *self, const TokenStates *request);
/* Writes what a source or preset that serves the request would be likely to say of itself. It is the shorter
 * the less the remembered requests agree. `asked` is the request's direction from its centre. */
void door_weights_recall(const DoorWeights *self, const float *asked, float recalled[STATE_WIDTH]);
float door_weights_rarity(const DoorWeights *self, Term term); /* 1 for a word that training seldom saw */
const float *door_weights_centre(const DoorWeights *self, Centre centre);
float scorer_logit(const Scorer *self, const float *features, size_t count);

/* `state`, less `centre` (may be NULL), at unit length. `unit` may be `state`. */
void state_direction(const float *state, const float *centre, float unit[STATE_WIDTH]);
void state_add(float sum[STATE_WIDTH], float scale, const float *state);
float state_dot(const float *a, const float *b);
