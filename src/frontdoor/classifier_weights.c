#include "frontdoor/classifier_weights.h"

#include "base/embedded.h"
#include "encoder/safetensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WEIGHTS_FILE "/models/frontdoor.safetensors"

typedef struct {
    const char *name;
    float **values;
    size_t rows, columns;
} Part;

enum { PART_COUNT = 21 };

static void list_parts(DoorWeights *self, Part parts[PART_COUNT]) {
    const Part all[] = {
        {"token.weight", &self->token_weight, STATE_WIDTH, HIDDEN_UNITS},
        {"token.bias", &self->token_bias, 1, HIDDEN_UNITS},
        {"peak", &self->peak, HIDDEN_UNITS, READER_OUTPUTS},
        {"mean", &self->mean, HIDDEN_UNITS, READER_OUTPUTS},
        {"vector", &self->vector, STATE_WIDTH, READER_OUTPUTS},
        {"bias", &self->bias, 1, READER_OUTPUTS},
        {"grams", &self->grams, self->gram_count, 2},
        {"words", &self->words, self->gram_count, READER_OUTPUTS},
        {"centres", &self->centres, CENTRE_COUNT, STATE_WIDTH},
        {"typical", &self->typical, NEED_COUNT, STATE_WIDTH},
        {"focus", &self->focus, 1, STATE_WIDTH},
        {"terms", &self->terms, self->term_count, 3},
        {"public.weight", &self->public_weight, 1, STATE_WIDTH},
        {"public.bias", &self->public_bias, 1, 1},
        {"source.units", &self->source.units, SCORER_UNITS, SOURCE_FEATURES + 2},
        {"source.bias", &self->source.bias, 1, 1},
        {"preset.units", &self->preset.units, SCORER_UNITS, PRESET_FEATURES + 2},
        {"preset.bias", &self->preset.bias, 1, 1},
        {"memory.projection", &self->memory.projection, KEY_WIDTH, STATE_WIDTH},
        {"memory.owners", &self->memory.owners, self->memory.key_count, 1},
        {"probe", &self->probe, 1, STATE_WIDTH},
    };
    G_STATIC_ASSERT(G_N_ELEMENTS(all) == PART_COUNT);
    memcpy(parts, all, sizeof all);
}

static size_t rows_of(const Safetensors *file, const char *name) {
    const Tensor *tensor = safetensors_find(file, name);
    return tensor ? tensor->rows : 0;
}

static const int8_t *bytes_of(const Safetensors *file, const char *data, const char *name, size_t rows,
                              size_t columns) {
    const Tensor *tensor = safetensors_expect(file, name, rows, columns, NULL);
    g_assert(tensor && tensor->dtype == DTYPE_OTHER);
    return (const int8_t *)data + tensor->offset;
}

DoorWeights *door_weights_load(GError **error) {
    size_t size = 0;
    const char *data = embedded_file(WEIGHTS_FILE, &size);
    g_assert(data);
    g_autoptr(Safetensors) file = safetensors_from_memory(WEIGHTS_FILE, data, size, error);
    if (!file)
        return NULL;
    g_autoptr(DoorWeights) self = g_new0(DoorWeights, 1);
    self->gram_count = rows_of(file, "grams");
    self->term_count = rows_of(file, "terms");
    Memory *memory = &self->memory;
    memory->key_count = rows_of(file, "memory.owners");
    memory->value_count = rows_of(file, "memory.values");
    memory->keys = bytes_of(file, data, "memory.keys", memory->key_count, KEY_WIDTH);
    memory->values = bytes_of(file, data, "memory.values", memory->value_count, STATE_WIDTH);
    Part parts[PART_COUNT];
    list_parts(self, parts);
    for (const Part *part = parts; part < parts + PART_COUNT; part++) {
        const Tensor *tensor = safetensors_expect(file, part->name, part->rows, part->columns, error);
        *part->values = tensor ? safetensors_read_all(file, tensor, error) : NULL;
        if (!*part->values)
            return NULL;
    }
    self->adapter = g_strdup(g_hash_table_lookup(safetensors_metadata(file), "adapter"));
    self->probe_text = g_strdup(g_hash_table_lookup(safetensors_metadata(file), "probe"));
    g_assert(self->adapter && self->probe_text);
    return g_steal_pointer(&self);
}

void door_weights_free(DoorWeights *self) {
    Part parts[PART_COUNT];
    list_parts(self, parts);
    for (size_t i = 0; i < PART_COUNT; i++)
        g_free(*parts[i].values);
    g_free(self->adapter);
    g_free(self->probe_text);
    g_free(self);
}

const float *door_weights_centre(const DoorWeights *self, Centre centre) {
    return self->centres + (size_t)centre * STATE_WIDTH;
}

/* The compiler may not reorder one sum of floats, so it takes several to use vector instructions. */
float state_dot(const float *a, const float *b) {
    enum { LANES = 16 };
    float lanes[LANES] = {0}, sum = 0;
    for (size_t i = 0; i < STATE_WIDTH; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

void state_add(float sum[STATE_WIDTH], float scale, const float *state) {
    for (size_t i = 0; i < STATE_WIDTH; i++)
        sum[i] += scale * state[i];
}

void state_direction(const float *state, const float *centre, float unit[STATE_WIDTH]) {
    for (size_t i = 0; i < STATE_WIDTH; i++)
        unit[i] = state[i] - (centre ? centre[i] : 0);
    float scale = 1 / fmaxf(sqrtf(state_dot(unit, unit)), 1e-12F);
    for (size_t i = 0; i < STATE_WIDTH; i++)
        unit[i] *= scale;
}

/* logits += input · matrix, where the matrix is [count, READER_OUTPUTS]. */
static void add_product(const float *input, size_t count, const float *matrix, float *logits) {
    for (size_t i = 0; i < count; i++)
        for (size_t output = 0; output < READER_OUTPUTS; output++)
            logits[output] += input[i] * matrix[i * READER_OUTPUTS + output];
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

static int compare_pairs(const void *a, const void *b) {
    const float *left = a, *right = b;
    size_t at = left[0] == right[0];
    return (left[at] > right[at]) - (left[at] < right[at]);
}

static void add_gram(const DoorWeights *self, uint32_t first, uint32_t second, float scale, float *logits) {
    const float gram[] = {(float)first, (float)second};
    const float *found = bsearch(gram, self->grams, self->gram_count, sizeof gram, compare_pairs);
    if (found)
        add_product(&scale, 1, self->words + (found - self->grams) / 2 * READER_OUTPUTS, logits);
}

static void add_words(const DoorWeights *self, const TokenStates *request, float *logits) {
    float scale = 1 / sqrtf((float)(2 * request->count - 3)); /* that many grams */
    for (size_t t = 0; t + 1 < request->count; t++) {
        if (t > 0)
            add_gram(self, request->ids[t], 0, scale, logits);
        add_gram(self, request->ids[t], request->ids[t + 1], scale, logits);
    }
}

DoorReading door_weights_read(const DoorWeights *self, const TokenStates *request) {
    float vector[STATE_WIDTH], logits[READER_OUTPUTS];
    states_mean(request->states, request->count, STATE_WIDTH, vector);
    state_direction(vector, NULL, vector);
    memcpy(logits, self->bias, sizeof logits);
    add_product(vector, STATE_WIDTH, self->vector, logits);
    add_tokens(self, request, logits);
    add_words(self, request, logits);
    DoorReading reading = {.change = sigmoid(logits[OUTPUT_CHANGE]), .added = sigmoid(logits[OUTPUT_ADDED])};
    memcpy(reading.needs, logits, sizeof reading.needs);
    softmax(reading.needs, NEED_COUNT);
    return reading;
}

float door_weights_rarity(const DoorWeights *self, Term term) {
    const float halves[] = {(float)(term >> 16), (float)(term & 0xFFFF)};
    const float *found = bsearch(halves, self->terms, self->term_count, 3 * sizeof(float), compare_pairs);
    return found ? found[2] : 1;
}

float scorer_logit(const Scorer *self, const float *features, size_t count) {
    float logit = *self->bias;
    for (size_t u = 0; u < SCORER_UNITS; u++) {
        const float *unit = self->units + u * (count + 2);
        float sum = unit[count];
        for (size_t i = 0; i < count; i++)
            sum += unit[i] * features[i];
        logit += MAX(sum, 0) * unit[count + 1];
    }
    return logit;
}
