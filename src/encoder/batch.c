#include "encoder/batch.h"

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

static void append(Batch *self, const Token *tokens, size_t length) {
    Sequence sequence = {.length = length, .offset = self->tokens->len};
    g_array_append_vals(self->tokens, tokens, (guint)length);
    g_array_append_val(self->sequences, sequence);
}

size_t batch_add(Batch *self, const char *text, size_t max_tokens) {
    Token tokens[SEQUENCE_MAX_TOKENS];
    size_t room = CLAMP(max_tokens, SPECIAL_TOKENS, SEQUENCE_MAX_TOKENS) - SPECIAL_TOKENS;
    tokens[0] = tokenizer_cls(self->tokenizer);
    size_t length = 1 + tokenizer_split(self->tokenizer, text, tokens + 1, room);
    tokens[length++] = tokenizer_sep(self->tokenizer);
    append(self, tokens, length);
    return self->sequences->len - 1;
}

Batch *batch_without_specials(const Batch *self) {
    Batch *inner = batch_new(self->tokenizer);
    for (size_t i = 0; i < batch_size(self); i++) {
        Sequence sequence = batch_sequence(self, i);
        append(inner, sequence.tokens + 1, sequence.length - SPECIAL_TOKENS);
    }
    return inner;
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
