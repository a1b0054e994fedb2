#include "frontdoor/encoded_text.h"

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

/* `units` is [count, STATE_WIDTH]. Leaves each token's weight in `focus`. */
static void read_topic(EncodedText *self, const DoorWeights *weights, Role role, const float *units,
                       float *focus) {
    for (size_t t = 0; t < self->count; t++)
        focus[t] = state_dot(units + t * STATE_WIDTH, weights->focus + (size_t)role * STATE_WIDTH);
    softmax(focus, self->count);
    float pooled[STATE_WIDTH] = {0}, *topic = self->topics[role], square = 1e-24F;
    for (size_t t = 0; t < self->count; t++)
        for (size_t i = 0; i < STATE_WIDTH; i++)
            pooled[i] += focus[t] * units[t * STATE_WIDTH + i];
    for (size_t i = 0; i < TOPIC_WIDTH; i++) {
        topic[i] = state_dot(pooled, weights->topic + i * STATE_WIDTH);
        square += topic[i] * topic[i];
    }
    for (size_t i = 0; i < TOPIC_WIDTH; i++)
        topic[i] /= sqrtf(square);
}

static void read_tokens(EncodedText *self, const DoorWeights *weights, const TokenStates *reading) {
    g_autofree float *units = g_new0(float, reading->count *STATE_WIDTH);
    for (size_t t = 0; t < self->count; t++) {
        float *unit = units + t * STATE_WIDTH;
        state_direction(reading->states + (t + 1) * STATE_WIDTH, weights->centre, unit);
        for (size_t i = 0; i < STATE_WIDTH; i++)
            self->tokens[t].direction[i] = (int8_t)lrintf(CLAMP(unit[i] / QUANTUM, -127, 127));
    }
    float focus[MAX_TOKENS] = {0};
    read_topic(self, weights, AS_HEAD, units, focus);
    read_topic(self, weights, AS_REQUEST, units, focus);
    for (size_t t = 0; t < self->count; t++)
        self->tokens[t].focus = focus[t];
}

EncodedText *encoded_text_new(const DoorWeights *weights, const ModelSet *models, const char *text,
                              GError **error) {
    g_autoptr(Batch) batch = batch_new(models->tokenizer);
    Sequence sequence = batch_sequence(batch, batch_add(batch, text, MAX_TOKENS));
    g_autofree float *states = network_run(models->retrieval, batch, NETWORK_TOKENS, PRIORITY_SEARCH, error);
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
    token_states_mean(&reading, mean);
    state_direction(mean, NULL, self->vector);
    self->public_chance =
        1 / (1 + expf(-state_dot(self->vector, weights->public_weight) - *weights->public_bias));
    door_weights_read_needs(weights, &reading, self->needs);
    read_tokens(self, weights, &reading);
    return self;
}

void encoded_text_unref(EncodedText *self) {
    if (ref_drop(&self->refs))
        g_free(self);
}

static int32_t token_dot(const EncodedToken *a, const EncodedToken *b) {
    int32_t sum = 0;
    for (size_t i = 0; i < STATE_WIDTH; i++)
        sum += a->direction[i] * b->direction[i];
    return sum;
}

/* A head lists many things and a question asks about one, so each token seeks its own counterpart. */
float encoded_text_match(const DoorWeights *weights, const EncodedText *request, const EncodedText *source) {
    float logit = 0;
    for (size_t i = 0; i < TOPIC_WIDTH; i++)
        logit += weights->match[0] * request->topics[AS_REQUEST][i] * source->topics[AS_HEAD][i];
    for (const EncodedToken *ours = request->tokens; ours < request->tokens + request->count; ours++) {
        int32_t nearest = 0;
        for (const EncodedToken *theirs = source->tokens; theirs < source->tokens + source->count; theirs++) {
            int32_t dot = token_dot(ours, theirs);
            nearest = MAX(nearest, dot);
        }
        float cosine = (float)nearest * QUANTUM * QUANTUM;
        logit += ours->focus * weights->match[1] * cosine;
    }
    return logit;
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
