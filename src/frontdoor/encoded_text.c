#include "frontdoor/encoded_text.h"

#include "catalog/dense.h"

#include <math.h>
#include <string.h>

#define MAX_TOKENS 128
#define CACHE_BYTES (32 << 20) /* about a thousand heads */
#define QUANTUM (1.0F / 400)   /* a component of a unit vector this wide is seldom past 127 of these */

struct EncodedTextCache {
    pthread_mutex_t lock;
    GHashTable *by_text;
    GQueue order; /* the table's keys, oldest first */
    size_t bytes;
};

static size_t size_for(size_t tokens) {
    return sizeof(EncodedText) + tokens * sizeof(EncodedToken);
}

static void read_tokens(EncodedText *self, const DoorWeights *weights, const TokenStates *reading) {
    float unit[STATE_WIDTH], focus[MAX_TOKENS] = {0};
    for (size_t t = 0; t < self->count; t++) {
        state_direction(reading->states + (t + 1) * STATE_WIDTH,
                        door_weights_centre(weights, CENTRE_OF_TOKENS), unit);
        for (size_t i = 0; i < STATE_WIDTH; i++)
            self->tokens[t].direction[i] = (int8_t)lrintf(CLAMP(unit[i] / QUANTUM, -127, 127));
        focus[t] = state_dot(unit, weights->focus);
    }
    softmax(focus, self->count);
    for (size_t t = 0; t < self->count; t++)
        self->tokens[t].focus = focus[t];
}

EncodedText *encoded_text_new(const DoorWeights *weights, const ModelSet *models, const char *text,
                              GError **error) {
    g_autoptr(Batch) batch = batch_new(models->tokenizer);
    Sequence sequence = batch_sequence(batch, batch_add(batch, text, MAX_TOKENS));
    g_autofree float *states = network_run(models->retrieval, batch, PRIORITY_SEARCH, error);
    if (!states)
        return NULL;
    uint32_t ids[MAX_TOKENS] = {0};
    for (size_t t = 0; t < sequence.length; t++)
        ids[t] = sequence.tokens[t].id;
    TokenStates reading = {sequence.length, ids, states};

    EncodedText *self = g_malloc0(size_for(sequence.length - 2));
    self->refs = 1;
    self->count = sequence.length - 2;
    float mean[STATE_WIDTH];
    states_mean(states, sequence.length, STATE_WIDTH, mean);
    state_direction(mean, NULL, self->vector);
    state_direction(self->vector, door_weights_centre(weights, CENTRE_OF_REQUESTS), self->asked);
    state_direction(self->vector, door_weights_centre(weights, CENTRE_OF_DESCRIPTIONS), self->said);
    self->reading = door_weights_read(weights, &reading);
    self->terms = terms_of(text);
    read_tokens(self, weights, &reading);
    return self;
}

void encoded_text_unref(EncodedText *self) {
    if (!ref_drop(&self->refs))
        return;
    g_array_unref(self->terms);
    g_free(self);
}

bool encoded_text_has(const EncodedText *self, Term term) {
    for (guint i = 0; i < self->terms->len; i++)
        if (g_array_index(self->terms, Term, i) == term)
            return true;
    return false;
}

static int32_t nearest_product(const EncodedToken *token, const EncodedText *text) {
    int32_t nearest = 0;
    for (size_t t = 0; t < text->count; t++) {
        int32_t product = 0;
        dense_products(token->direction, text->tokens[t].direction, 1, STATE_WIDTH, &product);
        nearest = MAX(nearest, product);
    }
    return nearest;
}

/* A head lists many things and a question asks about one, so each token seeks its own counterpart. */
float encoded_text_align(const EncodedText *request, EncodedText *const *texts, size_t count) {
    float sum = 0;
    for (const EncodedToken *token = request->tokens; token < request->tokens + request->count; token++) {
        float nearest = 0;
        for (size_t i = 0; i < count; i++)
            nearest = fmaxf(nearest, (float)nearest_product(token, texts[i]));
        sum += token->focus * nearest * QUANTUM * QUANTUM;
    }
    return sum;
}

EncodedTextCache *encoded_text_cache_new(void) {
    EncodedTextCache *self = g_new0(EncodedTextCache, 1);
    pthread_mutex_init(&self->lock, NULL);
    self->by_text =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)encoded_text_unref);
    return self;
}

void encoded_text_cache_free(EncodedTextCache *self) {
    g_queue_clear(&self->order);
    g_hash_table_unref(self->by_text);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static EncodedText *recall(EncodedTextCache *self, const char *text) {
    LOCK(&self->lock);
    EncodedText *encoded = g_hash_table_lookup(self->by_text, text);
    if (encoded)
        ref_take(&encoded->refs);
    return encoded;
}

static void remember(EncodedTextCache *self, const char *text, EncodedText *encoded) {
    LOCK(&self->lock);
    if (g_hash_table_contains(self->by_text, text))
        return;
    char *key = g_strdup(text);
    ref_take(&encoded->refs);
    g_hash_table_insert(self->by_text, key, encoded);
    g_queue_push_tail(&self->order, key);
    for (self->bytes += size_for(encoded->count); self->bytes > CACHE_BYTES;) {
        const char *oldest = g_queue_pop_head(&self->order);
        self->bytes -= size_for(((const EncodedText *)g_hash_table_lookup(self->by_text, oldest))->count);
        g_hash_table_remove(self->by_text, oldest);
    }
}

/* The encoder runs with no lock held, so one caller's new head never holds up another's request. */
EncodedText *encoded_text_cache_get(EncodedTextCache *self, const DoorWeights *weights,
                                    const ModelSet *models, const char *text, GError **error) {
    EncodedText *encoded = recall(self, text);
    if (!encoded && (encoded = encoded_text_new(weights, models, text, error)))
        remember(self, text, encoded);
    return encoded;
}
