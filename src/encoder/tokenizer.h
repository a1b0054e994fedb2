/* tokenizer.h: uncased BERT WordPiece, giving the same ids as the `tokenizers` library.
 *
 * One difference is deliberate: "[SEP]" and its kind in a text are ordinary text, so that a
 * request cannot forge the boundary of a pair. Invalid UTF-8 is dropped, as U+FFFD is.
 * Threads: immutable. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Tokenizer Tokenizer;

typedef enum {
    TOKEN_WORD,      /* a word, or its first piece */
    TOKEN_CONTINUED, /* a later piece: "##ing" */
    TOKEN_UNKNOWN,   /* a word that the vocabulary cannot spell */
    TOKEN_SPECIAL,   /* [CLS] or [SEP], which a Batch adds; start and end are 0 */
} TokenKind;

typedef struct {
    uint32_t id;
    TokenKind kind;
    size_t start, end; /* the bytes of the text that it came from */
} Token;

/* `vocabulary` is the text of a vocab.txt: one piece a line. It is copied. */
Tokenizer *tokenizer_new(const char *vocabulary, size_t length, GError **error);
void tokenizer_free(Tokenizer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tokenizer, tokenizer_free)

/* Writes the first `capacity` tokens of `text`, with no [CLS] or [SEP], and returns how many
 * there were. Time is linear in the part of the text that is read. */
size_t tokenizer_split(const Tokenizer *self, const char *text, Token *tokens, size_t capacity);

size_t tokenizer_size(const Tokenizer *self); /* every id is below this */
Token tokenizer_cls(const Tokenizer *self);
Token tokenizer_sep(const Tokenizer *self);
