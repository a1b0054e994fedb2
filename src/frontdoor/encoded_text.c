#include "frontdoor/encoded_text.h"

#include <math.h>
#include <string.h>

#define MAX_TOKENS 128
#define CACHE_BYTES (32 << 20) /* about a thousand heads */
#define QUANTUM (1.0F / 400)   /* a component of a unit vector this wide is seldom past 127 of these */

struct PassageCache {
    pthread_mutex_t lock;
    GHashTable *by_text;
    GQueue order; /* the table's keys, oldest first */
    size_t bytes;
};

static size_t size_for(size_t tokens) {
    return sizeof(Passage) + tokens * sizeof(PassageToken);
}

/* `units` is [count, STATE_WIDTH]. Leaves each token's weight in `focus`. */
static void read_topic(Passage *self, const DoorWeights *weights, Role role, const float *units,
                       float *focus) {
    for (size_t t = 0; t < self->count; t++)
        focus[t] = state_dot(units + t * STATE_WIDTH, weights->focus + (size_t)role * STATE_WIDTH);
    logits_to_chances(focus, self->count);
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

static void read_tokens(Passage *self, const DoorWeights *weights, const Reading *reading) {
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

Passage *passage_new(const DoorWeights *weights, const ModelSet *models, const char *text, GError **error) {
    g_autoptr(Batch) batch = batch_new(models->tokenizer);
    Sequence sequence = batch_sequence(batch, batch_add(batch, text, MAX_TOKENS));
    g_autofree float *states = network_run(models->retrieval, batch, NETWORK_TOKENS, PRIORITY_SEARCH, error);
    if (!states)
        return NULL;
    uint32_t ids[MAX_TOKENS] = {0};
    for (size_t t = 0; t < sequence.length; t++)
        ids[t] = sequence.tokens[t].id;
    Reading reading = {sequence.length, ids, states};

    Passage *self = g_malloc0(size_for(sequence.length - 2));
    self->refs = 1;
    self->count = sequence.length - 2;
    float mean[STATE_WIDTH];
    reading_mean(&reading, mean);
    state_direction(mean, NULL, self->vector);
    self->public_chance =
        1 / (1 + expf(-state_dot(self->vector, weights->public_weight) - *weights->public_bias));
    door_weights_read_needs(weights, &reading, self->needs);
    read_tokens(self, weights, &reading);
    return self;
}

void passage_unref(Passage *self) {
    if (ref_drop(&self->refs))
        g_free(self);
}

static int32_t token_dot(const PassageToken *a, const PassageToken *b) {
    int32_t sum = 0;
    for (size_t i = 0; i < STATE_WIDTH; i++)
        sum += a->direction[i] * b->direction[i];
    return sum;
}

/* A head lists many things and a question asks about one, so each token seeks its own counterpart. */
float passage_match(const DoorWeights *weights, const Passage *request, const Passage *source) {
    float logit = 0;
    for (size_t i = 0; i < TOPIC_WIDTH; i++)
        logit += weights->match[0] * request->topics[AS_REQUEST][i] * source->topics[AS_HEAD][i];
    for (const PassageToken *ours = request->tokens; ours < request->tokens + request->count; ours++) {
        int32_t nearest = 0;
        for (const PassageToken *theirs = source->tokens; theirs < source->tokens + source->count; theirs++) {
            int32_t dot = token_dot(ours, theirs);
            nearest = MAX(nearest, dot);
        }
        float cosine = (float)nearest * QUANTUM * QUANTUM;
        logit += ours->focus * weights->match[1] * cosine;
    }
    return logit;
}

PassageCache *passage_cache_new(void) {
    PassageCache *self = g_new0(PassageCache, 1);
    pthread_mutex_init(&self->lock, NULL);
    self->by_text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)passage_unref);
    return self;
}

void passage_cache_free(PassageCache *self) {
    g_queue_clear(&self->order);
    g_hash_table_unref(self->by_text);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static Passage *recall(PassageCache *self, const char *text) {
    LOCK(&self->lock);
    Passage *passage = g_hash_table_lookup(self->by_text, text);
    if (passage)
        ref_take(&passage->refs);
    return passage;
}

static void remember(PassageCache *self, const char *text, Passage *passage) {
    LOCK(&self->lock);
    if (g_hash_table_contains(self->by_text, text))
        return;
    char *key = g_strdup(text);
    ref_take(&passage->refs);
    g_hash_table_insert(self->by_text, key, passage);
    g_queue_push_tail(&self->order, key);
    for (self->bytes += size_for(passage->count); self->bytes > CACHE_BYTES;) {
        const char *oldest = g_queue_pop_head(&self->order);
        self->bytes -= size_for(((const Passage *)g_hash_table_lookup(self->by_text, oldest))->count);
        g_hash_table_remove(self->by_text, oldest);
    }
}

/* The encoder runs with no lock held, so one caller's new head never holds up another's request. */
Passage *passage_cache_get(PassageCache *self, const DoorWeights *weights, const ModelSet *models,
                           const char *text, GError **error) {
    Passage *passage = recall(self, text);
    if (!passage && (passage = passage_new(weights, models, text, error)))
        remember(self, text, passage);
    return passage;
}
