#include "frontdoor/memory.h"

#include "catalog/dense.h"
#include "frontdoor/classifier_weights.h"

#include <math.h>

#define REQUEST_SHARPNESS 18.0F
#define OWNER_SHARPNESS 15.0F
#define LEAST_KINSHIP 0.01F
#define STEPS 256.0F /* to a unit, in keys and values */

/* The softmax of the vector's cosines with the rows, for g_free(). */
static float *attend(const float *vector, const int8_t *rows, size_t count, size_t width, float sharpness) {
    int8_t quantised[STATE_WIDTH];
    float scale = sharpness * dense_quantize(vector, width, quantised) / STEPS;
    g_autofree int32_t *products = g_new(int32_t, count);
    dense_products(quantised, rows, count, width, products);
    float *weights = g_new(float, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = scale * (float)products[i];
    softmax(weights, count);
    return weights;
}

float *memory_recall(const Memory *self, const float *asked) {
    float key[KEY_WIDTH];
    for (size_t i = 0; i < KEY_WIDTH; i++)
        key[i] = state_dot(asked, self->projection + i * STATE_WIDTH);
    g_autofree float *weights = attend(key, self->keys, self->key_count, KEY_WIDTH, REQUEST_SHARPNESS);
    float *shares = g_new0(float, self->value_count);
    for (size_t i = 0; i < self->key_count; i++)
        shares[(size_t)self->owners[i]] += weights[i];
    return shares;
}

float memory_kinship(const Memory *self, const float *recalled, const float *said) {
    g_autofree float *resembled = attend(said, self->values, self->value_count, STATE_WIDTH, OWNER_SHARPNESS);
    float agreement = 0;
    for (size_t i = 0; i < self->value_count; i++)
        agreement += recalled[i] * resembled[i];
    return logf((float)self->value_count * agreement + LEAST_KINSHIP);
}
