/* token_codes.h: a text as one short code a token, by which the judge aligns a request with a tool word by
 * word. The heads that make them are trained with the encoder (training/encoder.py).
 *
 * Threads: any. */
#pragma once
#include "encoder/network.h"

enum {
    CODE_WIDTH = 64,
    FOCI = 2, /* learned weightings of a text's tokens */
    MAX_CODED_TOKENS = 128,
};

typedef struct {
    float step;        /* of its code's integers */
    float focus[FOCI]; /* each sums to 1 over the text */
} TokenWeights;

typedef struct {
    size_t count;   /* 0 if the network has no heads */
    int8_t *values; /* [count, CODE_WIDTH] */
    TokenWeights *weights;
} TokenCodes;

/* A linear layer of the adapter, such as "intent". */
typedef struct {
    const float *weight, *bias; /* NULL if the network has none, as a user's own encoder does not */
    size_t outputs, width;
} Head;

Head head_of(const Network *network, const char *name);
void head_apply(const Head *self, const float *state, float *out);
void softmax(float *values, size_t count);
float sigmoid(float logit);
/* `focus` names the head that weighs the tokens: "query_focus" or "tool_focus". */
TokenCodes token_codes_new(const Network *network, const char *focus, const float *states, size_t count);
void token_codes_clear(TokenCodes *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TokenCodes, token_codes_clear)

/* Under each focus, the mean squared distance from a token to the nearest one on the other side. */
typedef struct {
    float query[FOCI], tool[FOCI];
} Gaps;

Gaps token_codes_align(const TokenCodes *query, const TokenCodes *tool);
