/* classifier_weights.h: the local classifier's trained part, models/frontdoor.safetensors, and the sums over
 * it. training/frontdoor.py makes the file, and explains the model.
 *
 * Threads: immutable. */
#pragma once
#include "catalog/token_codes.h"

#include <stdint.h>

enum { STATE_WIDTH = 384, HIDDEN_UNITS = 256, TOPIC_WIDTH = 128, PRIOR_TERMS = 5 };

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

/* What the encoder said of one text. */
typedef struct {
    size_t count;        /* of tokens, with [CLS] and [SEP] */
    const uint32_t *ids; /* [count] */
    const float *states; /* [count, STATE_WIDTH] */
} TokenStates;

typedef struct {
    float *token_weight; /* [STATE_WIDTH, HIDDEN_UNITS] */
    float *token_bias;   /* [HIDDEN_UNITS] */
    float *peak, *mean;  /* [HIDDEN_UNITS, NEED_COUNT] */
    float *vector;       /* [STATE_WIDTH, NEED_COUNT] */
    float *bias;         /* [NEED_COUNT] */
    float *grams;        /* [gram_count, 2]: sorted pairs of token ids; the second is 0 for a lone token */
    float *words;        /* [gram_count, NEED_COUNT] */
    size_t gram_count;

    float *centre; /* [STATE_WIDTH]: the state that all questions share */
    float *focus;  /* [2, STATE_WIDTH]: how much a token says of the topic, in a request and in a head */
    float *topic;  /* [TOPIC_WIDTH, STATE_WIDTH]: the directions that tell sources apart */
    float *match;  /* [3]: of the topics' cosine, the nearest tokens', and the source being named */
    float *public_weight, *public_bias; /* [STATE_WIDTH], [1]: whether a head speaks of the outside world */
    /* [2, PRIOR_TERMS], for an internal source and a public one: of the logarithms of general's, research's
     * and data's shares, of 1, and of having no head. */
    float *prior;
    float *resemblance; /* [2]: cosines that unrelated text seldom reaches with a description, an example */

    /* What it was trained on: the hash of the encoder's adapter, and that encoder's vector for one text. */
    char *adapter, *probe_text;
    float *probe; /* [STATE_WIDTH] */
} DoorWeights;

DoorWeights *door_weights_load(GError **error);
void door_weights_free(DoorWeights *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DoorWeights, door_weights_free)

void door_weights_read_needs(const DoorWeights *self, const TokenStates *request, float chances[NEED_COUNT]);

void token_states_mean(const TokenStates *self, float mean[STATE_WIDTH]);
/* `state`, less `centre` (may be NULL), at unit length. `unit` may be `state`. */
void state_direction(const float *state, const float *centre, float unit[STATE_WIDTH]);
float state_dot(const float *a, const float *b);
