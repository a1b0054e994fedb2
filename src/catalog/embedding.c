#include "catalog/embedding.h"

#include "catalog/dense.h"

#include <math.h>
#include <string.h>

enum { MAX_WIDTH = 8192 };

static size_t body_size(const Preamble *preamble) {
    return (size_t)VIEW_COUNT * preamble->width + preamble->tokens * (sizeof(TokenWeights) + CODE_WIDTH);
}

static float brandedness(const Network *network, const float *states, size_t count) {
    Head head = head_of(network, "brand");
    float best = -INFINITY;
    for (size_t token = 1; head.weight && token + 1 < count; token++) {
        float logit = 0;
        head_apply(&head, states + token * head.width, &logit);
        best = MAX(best, logit);
    }
    return 1 / (1 + expf(-best));
}

static GBytes *pack(const Network *network, const Batch *batch, const float *states, size_t tool) {
    size_t width = network_width(network);
    Sequence described = batch_sequence(batch, tool * VIEW_COUNT + VIEW_DESCRIPTION);
    const float *tokens = states + described.offset * width;
    g_auto(TokenCodes) codes = token_codes_new(network, "tool_focus", tokens, described.length);
    Preamble preamble = {
        dense_padded(width), codes.count, brandedness(network, tokens, described.length), {0}};

    GByteArray *bytes = g_byte_array_sized_new(sizeof preamble + body_size(&preamble));
    g_byte_array_set_size(bytes, sizeof preamble + VIEW_COUNT * preamble.width);
    g_autofree float *mean = g_new(float, width);
    for (View view = 0; view < VIEW_COUNT; view++) {
        Sequence sequence = batch_sequence(batch, tool * VIEW_COUNT + view);
        states_mean(states + sequence.offset * width, sequence.length, width, mean);
        int8_t *vector = (int8_t *)bytes->data + sizeof preamble + view * preamble.width;
        preamble.steps[view] = dense_quantize(mean, width, vector);
    }
    memcpy(bytes->data, &preamble, sizeof preamble);
    if (codes.count) {
        g_byte_array_append(bytes, (const guint8 *)codes.weights, codes.count * sizeof(TokenWeights));
        g_byte_array_append(bytes, (const guint8 *)codes.values, codes.count * CODE_WIDTH);
    }
    return g_byte_array_free_to_bytes(bytes);
}

bool embeddings_make(const Tokenizer *tokenizer, const Network *network, const Views *views, size_t count,
                     GPtrArray *out, GError **error) {
    static const size_t max_tokens[VIEW_COUNT] = {32, 80, 40};
    g_autoptr(Batch) batch = batch_new(tokenizer);
    for (size_t tool = 0; tool < count; tool++)
        for (View view = 0; view < VIEW_COUNT; view++) {
            g_autofree char *text = views_text(&views[tool], view);
            batch_add(batch, text, max_tokens[view]);
        }
    g_autofree float *states = network_run(network, batch, NETWORK_TOKENS, PRIORITY_INDEX, error);
    for (size_t tool = 0; states && tool < count; tool++)
        g_ptr_array_add(out, pack(network, batch, states, tool));
    return states != NULL;
}

const int8_t *embedding_open(GBytes *embedding, Preamble *preamble) {
    size_t size = 0;
    const int8_t *data = g_bytes_get_data(embedding, &size);
    if (size < sizeof *preamble)
        return NULL;
    memcpy(preamble, data, sizeof *preamble);
    bool sound = preamble->width && preamble->width <= MAX_WIDTH && preamble->width % DENSE_BLOCK == 0 &&
                 preamble->tokens <= MAX_CODED_TOKENS && size == sizeof *preamble + body_size(preamble);
    return sound ? data + sizeof *preamble : NULL;
}

TokenCodes embedding_codes(const Preamble *preamble, const int8_t *body) {
    const int8_t *weights = body + VIEW_COUNT * preamble->width;
    size_t weights_size = preamble->tokens * sizeof(TokenWeights);
    return (TokenCodes){preamble->tokens, g_memdup2(weights + weights_size, preamble->tokens * CODE_WIDTH),
                        g_memdup2(weights, weights_size)};
}
