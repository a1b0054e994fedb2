#include "catalog/embedding.h"

#include "catalog/operations.h"

#include <string.h>

enum { MAX_WIDTH = 8192, OPERATION_TOKENS = 32 };

typedef struct {
    guint32 width; /* padded */
    guint32 count;
} Header;

typedef struct {
    guint32 tokens;
    float step;
} PassageHeader;

static void append_passage(GByteArray *bytes, const Network *network, const float *states, size_t count) {
    size_t width = network_width(network);
    g_auto(TokenCodes) codes = token_codes_new(network, "tool_focus", states, count);
    g_autofree float *mean = g_new(float, width);
    g_autofree int8_t *vector = g_malloc(dense_padded(width));
    states_mean(states, count, width, mean);
    PassageHeader header = {codes.count, dense_quantize(mean, width, vector)};
    g_byte_array_append(bytes, (const guint8 *)&header, sizeof header);
    g_byte_array_append(bytes, (const guint8 *)vector, dense_padded(width));
    g_byte_array_append(bytes, (const guint8 *)codes.weights, codes.count * sizeof(TokenWeights));
    g_byte_array_append(bytes, (const guint8 *)codes.values, codes.count * CODE_WIDTH);
}

/* The tool's texts are the `count` sequences from `first`. */
static GBytes *pack(const Network *network, const Batch *batch, const float *states, size_t first,
                    size_t count) {
    size_t width = network_width(network);
    Header header = {dense_padded(width), count};
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (const guint8 *)&header, sizeof header);
    for (size_t i = first; i < first + count; i++) {
        Sequence sequence = batch_sequence(batch, i);
        append_passage(bytes, network, states + sequence.offset * width, sequence.length);
    }
    return g_byte_array_free_to_bytes(bytes);
}

bool embeddings_make(const Tokenizer *tokenizer, const Network *network, const Views *views, size_t count,
                     GPtrArray *out, GError **error) {
    static const size_t max_tokens[VIEW_COUNT] = {32, 80};
    g_autoptr(Batch) batch = batch_new(tokenizer);
    for (size_t tool = 0; tool < count; tool++) {
        for (View view = 0; view < VIEW_COUNT; view++) {
            g_autofree char *text = views_text(&views[tool], view);
            batch_add(batch, text, max_tokens[view]);
        }
        for (char **operation = views[tool].operations; *operation; operation++)
            batch_add(batch, *operation, OPERATION_TOKENS);
    }
    g_autofree float *states = network_run(network, batch, PRIORITY_INDEX, error);
    for (size_t tool = 0, first = 0; states && tool < count; tool++) {
        size_t texts = VIEW_COUNT + g_strv_length(views[tool].operations);
        g_ptr_array_add(out, pack(network, batch, states, first, texts));
        first += texts;
    }
    return states != NULL;
}

/* Every size is a multiple of four, so the weights stay aligned. */
static bool read_passages(int8_t *at, const int8_t *end, Header header, Passage *passages) {
    for (size_t i = 0; i < header.count; i++) {
        PassageHeader own;
        if ((size_t)(end - at) < sizeof own)
            return false;
        memcpy(&own, at, sizeof own);
        at += sizeof own;
        size_t weights_size = own.tokens * sizeof(TokenWeights);
        size_t size = header.width + weights_size + (size_t)own.tokens * CODE_WIDTH;
        if (own.tokens > MAX_CODED_TOKENS || (size_t)(end - at) < size)
            return false;
        passages[i] = (Passage){{at, header.width, own.step},
                                {own.tokens, at + header.width + weights_size, (void *)(at + header.width)}};
        at += size;
    }
    return at == end;
}

bool embedding_read(GBytes *bytes, Embedding *out) {
    size_t size = 0;
    const int8_t *data = g_bytes_get_data(bytes, &size);
    Header header;
    if (size < sizeof header)
        return false;
    memcpy(&header, data, sizeof header);
    if (!header.width || header.width > MAX_WIDTH || header.width % DENSE_BLOCK ||
        header.count < VIEW_COUNT || header.count > VIEW_COUNT + MAX_OPERATIONS)
        return false;
    size -= sizeof header;
    g_autofree Passage *passages = g_malloc(header.count * sizeof(Passage) + size);
    int8_t *body = memcpy(passages + header.count, data + sizeof header, size);
    if (!read_passages(body, body + size, header, passages))
        return false;
    *out = (Embedding){header.count, g_steal_pointer(&passages)};
    return true;
}
