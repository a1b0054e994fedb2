#include "model/batch.h"

struct Batch {
    const Tokenizer *tokenizer;
    GArray *tokens;    /* Token */
    GArray *sequences; /* Sequence, with `tokens` unset because the array above moves */
};

Batch *batch_new(const Tokenizer *tokenizer) {
    Batch *self = g_new(Batch, 1);
    self->tokenizer = tokenizer;
    self->tokens = g_array_new(FALSE, FALSE, sizeof(Token));
    self->sequences = g_array_new(FALSE, FALSE, sizeof(Sequence));
    return self;
}

void batch_free(Batch *self) {
    g_array_unref(self->tokens);
    g_array_unref(self->sequences);
    g_free(self);
}

/* Appends up to `limit` tokens of `text` and a [SEP], and returns the new length. */
static size_t append_part(const Batch *self, Token *tokens, size_t length, const char *text, size_t limit) {
    length += tokenizer_split(self->tokenizer, text, tokens + length, limit);
    tokens[length] = tokenizer_sep(self->tokenizer);
    return length + 1;
}

static size_t append_sequence(Batch *self, const Token *tokens, size_t length, size_t second) {
    Sequence sequence = {.length = length, .second = second, .offset = self->tokens->len};
    g_array_append_vals(self->tokens, tokens, (guint)length);
    g_array_append_val(self->sequences, sequence);
    return self->sequences->len - 1;
}

size_t batch_add(Batch *self, const char *text, size_t max_tokens) {
    Token tokens[SEQUENCE_MAX_TOKENS];
    size_t room = CLAMP(max_tokens, 2, SEQUENCE_MAX_TOKENS) - 2;
    tokens[0] = tokenizer_cls(self->tokenizer);
    size_t length = append_part(self, tokens, 1, text, room);
    return append_sequence(self, tokens, length, length);
}

size_t batch_add_pair(Batch *self, const char *first, size_t max_first, const char *second,
                      size_t max_tokens) {
    Token tokens[SEQUENCE_MAX_TOKENS];
    size_t room = CLAMP(max_tokens, 3, SEQUENCE_MAX_TOKENS) - 3;
    tokens[0] = tokenizer_cls(self->tokenizer);
    size_t boundary = append_part(self, tokens, 1, first, MIN(max_first, room));
    size_t length = append_part(self, tokens, boundary, second, room - (boundary - 2));
    return append_sequence(self, tokens, length, boundary);
}

size_t batch_size(const Batch *self) {
    return self->sequences->len;
}

size_t batch_token_count(const Batch *self) {
    return self->tokens->len;
}

Sequence batch_sequence(const Batch *self, size_t index) {
    g_assert(index < self->sequences->len);
    Sequence sequence = g_array_index(self->sequences, Sequence, index);
    sequence.tokens = &g_array_index(self->tokens, Token, sequence.offset);
    return sequence;
}
