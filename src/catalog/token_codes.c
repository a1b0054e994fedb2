#include "catalog/token_codes.h"

#include "catalog/dense.h"

#include <math.h>
#include <string.h>

Head head_of(const Network *network, const char *name) {
    char key[64];
    size_t weights = 0;
    Head self = {0};
    g_snprintf(key, sizeof key, "head.%s.weight", name);
    self.weight = network_head(network, key, &weights);
    g_snprintf(key, sizeof key, "head.%s.bias", name);
    self.bias = network_head(network, key, &self.outputs);
    self.width = self.bias ? weights / self.outputs : 0;
    return self;
}

/* Sums kept apart by lane let the compiler use vector instructions without reordering additions. */
static float dot(const float *a, const float *b, size_t width) {
    enum { LANES = 16 };
    float lanes[LANES] = {0};
    size_t at = 0;
    for (; at + LANES <= width; at += LANES)
#pragma GCC unroll 16
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += a[at + lane] * b[at + lane];
    float sum = 0;
    for (; at < width; at++)
        sum += a[at] * b[at];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

void head_apply(const Head *self, const float *state, float *out) {
    for (size_t i = 0; i < self->outputs; i++)
        out[i] = self->bias[i] + dot(self->weight + i * self->width, state, self->width);
}

void softmax(float *values, size_t count) {
    float largest = -INFINITY;
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, values[i]);
    for (size_t i = 0; i < count; i++) {
        values[i] = expf(values[i] - largest);
        sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] /= sum;
}

float sigmoid(float logit) {
    return 1 / (1 + expf(-logit));
}

TokenCodes token_codes_new(const Network *network, const char *focus, const float *states, size_t count) {
    Head code_head = head_of(network, "code");
    Head focus_head = head_of(network, focus);
    if (!code_head.weight)
        return (TokenCodes){0};
    g_assert(code_head.outputs == CODE_WIDTH && focus_head.outputs == FOCI && count <= MAX_CODED_TOKENS);
    TokenCodes self = {count, g_new(int8_t, count * CODE_WIDTH), g_new0(TokenWeights, count)};
    g_autofree float *codes = g_new(float, count *CODE_WIDTH);
    network_project(network, "head.code.weight", states, count, codes);
    for (size_t token = 0; token < count; token++) {
        float *code = codes + token * CODE_WIDTH;
        for (size_t i = 0; i < CODE_WIDTH; i++)
            code[i] += code_head.bias[i];
        head_apply(&focus_head, states + token * code_head.width, self.weights[token].focus);
        self.weights[token].step = dense_quantize(code, CODE_WIDTH, self.values + token * CODE_WIDTH);
    }
    for (size_t f = 0; f < FOCI; f++) {
        float shares[MAX_CODED_TOKENS];
        for (size_t token = 0; token < count; token++)
            shares[token] = self.weights[token].focus[f];
        softmax(shares, count);
        for (size_t token = 0; token < count; token++)
            self.weights[token].focus[f] = shares[token];
    }
    return self;
}

void token_codes_clear(TokenCodes *self) {
    g_free(self->values);
    g_free(self->weights);
}

static void add_gap(float gaps[FOCI], const TokenWeights *token, float nearest) {
    for (size_t f = 0; f < FOCI; f++)
        gaps[f] += token->focus[f] * (1 - nearest) * (1 - nearest);
}

Gaps token_codes_align(const TokenCodes *query, const TokenCodes *tool) {
    Gaps gaps = {0};
    float nearest_to_tool[MAX_CODED_TOKENS] = {0};
    for (size_t q = 0; q < query->count; q++) {
        int32_t products[MAX_CODED_TOKENS];
        float nearest = 0;
        dense_products(query->values + q * CODE_WIDTH, tool->values, tool->count, CODE_WIDTH, products);
        for (size_t t = 0; t < tool->count; t++) {
            float cosine = (float)products[t] * query->weights[q].step * tool->weights[t].step;
            nearest = MAX(nearest, cosine);
            nearest_to_tool[t] = MAX(nearest_to_tool[t], cosine);
        }
        add_gap(gaps.query, &query->weights[q], nearest);
    }
    for (size_t t = 0; t < tool->count; t++)
        add_gap(gaps.tool, &tool->weights[t], nearest_to_tool[t]);
    return gaps;
}
