#include "frontdoor/classifier_weights.h"

#include "base/embedded.h"
#include "encoder/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WEIGHTS_FILE "/models/frontdoor.safetensors"
#define EACH_GRAM 0 /* as a number of rows */

static const struct {
    const char *name;
    size_t member, rows, columns;
} layout[] = {
    {"token.weight", offsetof(DoorWeights, token_weight), STATE_WIDTH, HIDDEN_UNITS},
    {"token.bias", offsetof(DoorWeights, token_bias), 1, HIDDEN_UNITS},
    {"peak", offsetof(DoorWeights, peak), HIDDEN_UNITS, NEED_COUNT},
    {"mean", offsetof(DoorWeights, mean), HIDDEN_UNITS, NEED_COUNT},
    {"vector", offsetof(DoorWeights, vector), STATE_WIDTH, NEED_COUNT},
    {"bias", offsetof(DoorWeights, bias), 1, NEED_COUNT},
    {"grams", offsetof(DoorWeights, grams), EACH_GRAM, 2},
    {"words", offsetof(DoorWeights, words), EACH_GRAM, NEED_COUNT},
    {"centre", offsetof(DoorWeights, centre), 1, STATE_WIDTH},
    {"source.focus", offsetof(DoorWeights, focus), 2, STATE_WIDTH},
    {"source.topic", offsetof(DoorWeights, topic), TOPIC_WIDTH, STATE_WIDTH},
    {"source.match", offsetof(DoorWeights, match), 1, 3},
    {"source.public.weight", offsetof(DoorWeights, public_weight), 1, STATE_WIDTH},
    {"source.public.bias", offsetof(DoorWeights, public_bias), 1, 1},
    {"source.prior", offsetof(DoorWeights, prior), 2, PRIOR_TERMS},
    {"resemblance", offsetof(DoorWeights, resemblance), 1, 2},
    {"probe", offsetof(DoorWeights, probe), 1, STATE_WIDTH},
};

DoorWeights *door_weights_load(GError **error) {
    size_t size = 0;
    const char *data = embedded_file(WEIGHTS_FILE, &size);
    g_assert(data);
    g_autoptr(Safetensors) file = safetensors_from_memory(WEIGHTS_FILE, data, size, error);
    if (!file)
        return NULL;
    g_autoptr(DoorWeights) self = g_new0(DoorWeights, 1);
    const Tensor *grams = safetensors_find(file, "grams");
    self->gram_count = grams ? grams->rows : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(layout); i++) {
        size_t rows = layout[i].rows == EACH_GRAM ? self->gram_count : layout[i].rows;
        const Tensor *tensor = safetensors_expect(file, layout[i].name, rows, layout[i].columns, error);
        float *values = tensor ? safetensors_read_all(file, tensor, error) : NULL;
        if (!values)
            return NULL;
        G_STRUCT_MEMBER(float *, self, layout[i].member) = values;
    }
    self->adapter = g_strdup(g_hash_table_lookup(safetensors_metadata(file), "adapter"));
    self->probe_text = g_strdup(g_hash_table_lookup(safetensors_metadata(file), "probe"));
    g_assert(self->adapter && self->probe_text);
    return g_steal_pointer(&self);
}

void door_weights_free(DoorWeights *self) {
    for (size_t i = 0; i < G_N_ELEMENTS(layout); i++)
        g_free(G_STRUCT_MEMBER(float *, self, layout[i].member));
    g_free(self->adapter);
    g_free(self->probe_text);
    g_free(self);
}

float state_dot(const float *a, const float *b) {
    float sum = 0;
    for (size_t i = 0; i < STATE_WIDTH; i++)
        sum += a[i] * b[i];
    return sum;
}

void state_direction(const float *state, const float *centre, float unit[STATE_WIDTH]) {
    for (size_t i = 0; i < STATE_WIDTH; i++)
        unit[i] = state[i] - (centre ? centre[i] : 0);
    float scale = 1 / fmaxf(sqrtf(state_dot(unit, unit)), 1e-12F);
    for (size_t i = 0; i < STATE_WIDTH; i++)
        unit[i] *= scale;
}

void token_states_mean(const TokenStates *self, float mean[STATE_WIDTH]) {
    memset(mean, 0, STATE_WIDTH * sizeof *mean);
    for (size_t t = 0; t < self->count; t++)
        for (size_t i = 0; i < STATE_WIDTH; i++)
            mean[i] += self->states[t * STATE_WIDTH + i] / (float)self->count;
}

/* logits += input · matrix, where the matrix is [count, NEED_COUNT]. */
static void add_product(const float *input, size_t count, const float *matrix, float *logits) {
    for (size_t i = 0; i < count; i++)
        for (size_t need = 0; need < NEED_COUNT; need++)
            logits[need] += input[i] * matrix[i * NEED_COUNT + need];
}

static void add_tokens(const DoorWeights *self, const TokenStates *request, float *logits) {
    float peak[HIDDEN_UNITS] = {0}, mean[HIDDEN_UNITS] = {0};
    for (size_t t = 0; t < request->count; t++) {
        float unit[STATE_WIDTH], hidden[HIDDEN_UNITS];
        state_direction(request->states + t * STATE_WIDTH, NULL, unit);
        memcpy(hidden, self->token_bias, sizeof hidden);
        for (size_t i = 0; i < STATE_WIDTH; i++)
            for (size_t h = 0; h < HIDDEN_UNITS; h++)
                hidden[h] += unit[i] * self->token_weight[i * HIDDEN_UNITS + h];
        for (size_t h = 0; h < HIDDEN_UNITS; h++) {
            peak[h] = MAX(peak[h], hidden[h]);
            mean[h] += MAX(hidden[h], 0) / (float)request->count;
        }
    }
    add_product(peak, HIDDEN_UNITS, self->peak, logits);
    add_product(mean, HIDDEN_UNITS, self->mean, logits);
}

static int compare_grams(const void *a, const void *b) {
    const float *left = a, *right = b;
    size_t at = left[0] == right[0];
    return (left[at] > right[at]) - (left[at] < right[at]);
}

static void add_gram(const DoorWeights *self, uint32_t first, uint32_t second, float scale, float *logits) {
    const float gram[] = {(float)first, (float)second};
    const float *found = bsearch(gram, self->grams, self->gram_count, sizeof gram, compare_grams);
    if (found)
        add_product(&scale, 1, self->words + (found - self->grams) / 2 * NEED_COUNT, logits);
}

static void add_words(const DoorWeights *self, const TokenStates *request, float *logits) {
    float scale = 1 / sqrtf((float)(2 * request->count - 3)); /* that many grams */
    for (size_t t = 0; t + 1 < request->count; t++) {
        if (t > 0)
            add_gram(self, request->ids[t], 0, scale, logits);
        add_gram(self, request->ids[t], request->ids[t + 1], scale, logits);
    }
}

void door_weights_read_needs(const DoorWeights *self, const TokenStates *request, float chances[NEED_COUNT]) {
    float vector[STATE_WIDTH];
    token_states_mean(request, vector);
    state_direction(vector, NULL, vector);
    memcpy(chances, self->bias, NEED_COUNT * sizeof *chances);
    add_product(vector, STATE_WIDTH, self->vector, chances);
    add_tokens(self, request, chances);
    add_words(self, request, chances);
    softmax(chances, NEED_COUNT);
}
