#include "encoder/tokenizer.h"

#include "base/error.h"
#include "base/text.h"

#include <string.h>

enum {
    WORD_MAX_CHARS = 100, /* the reference gives [UNK] for a longer word */
    UTF8_MAX = 4,
    REPLACEMENT_CHAR = 0xFFFD,
};

struct Tokenizer {
    char *text;      /* the vocabulary, with each line end made a NUL */
    GHashTable *ids; /* piece in `text` -> id + 1 */
    size_t size, longest_piece;
    uint32_t cls, sep, unknown;
};

/* A word after normalisation. Each character remembers where it came from. */
typedef struct {
    char bytes[WORD_MAX_CHARS * UTF8_MAX];
    size_t at[WORD_MAX_CHARS + 1]; /* character i is bytes[at[i]] up to bytes[at[i + 1]] */
    size_t start[WORD_MAX_CHARS], end[WORD_MAX_CHARS];
    size_t length; /* may pass WORD_MAX_CHARS, but the excess is not stored */
    size_t last_end;
} Word;

typedef struct {
    const Tokenizer *tokenizer;
    Word word;
    Token *tokens;
    size_t count, capacity;
} Splitter;

static bool find_piece(const Tokenizer *self, const char *piece, uint32_t *id) {
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(self->ids, piece));
    *id = found - 1;
    return found != 0;
}

static void index_pieces(Tokenizer *self) {
    char *line = self->text + text_bom_size(self->text);
    while (*line) {
        size_t length = strcspn(line, "\n");
        char *next = line + length + (line[length] == '\n');
        if (length > 0 && line[length - 1] == '\r')
            length--;
        line[length] = '\0';
        self->size++;
        g_hash_table_insert(self->ids, line, GUINT_TO_POINTER(self->size));
        self->longest_piece = MAX(self->longest_piece, length);
        line = next;
    }
}

Tokenizer *tokenizer_new(const char *vocabulary, size_t length, GError **error) {
    if (!g_utf8_validate_len(vocabulary, length, NULL)) {
        fail(error, SB_ERROR_INVALID, "the vocabulary is not UTF-8 text");
        return NULL;
    }
    g_autoptr(Tokenizer) self = g_new0(Tokenizer, 1);
    self->text = g_strndup(vocabulary, length);
    self->ids = g_hash_table_new(g_str_hash, g_str_equal);
    index_pieces(self);
    if (!find_piece(self, "[CLS]", &self->cls) || !find_piece(self, "[SEP]", &self->sep) ||
        !find_piece(self, "[UNK]", &self->unknown)) {
        fail(error, SB_ERROR_INVALID, "the vocabulary lacks [CLS], [SEP] or [UNK]");
        return NULL;
    }
    if (g_hash_table_contains(self->ids, "A")) {
        fail(error, SB_ERROR_INVALID,
             "the vocabulary has capital letters, and only uncased models are supported");
        return NULL;
    }
    return g_steal_pointer(&self);
}

void tokenizer_free(Tokenizer *self) {
    g_hash_table_unref(self->ids);
    g_free(self->text);
    g_free(self);
}

size_t tokenizer_size(const Tokenizer *self) {
    return self->size;
}

Token tokenizer_cls(const Tokenizer *self) {
    return (Token){.id = self->cls, .kind = TOKEN_SPECIAL};
}

Token tokenizer_sep(const Tokenizer *self) {
    return (Token){.id = self->sep, .kind = TOKEN_SPECIAL};
}

/* Finds the longest piece that starts at character `first`, and returns the character after it,
 * or `first` if there is none. */
static size_t longest_piece(const Tokenizer *self, const Word *word, size_t first, uint32_t *id) {
    char piece[2 + sizeof word->bytes + 1];
    size_t prefix = first > 0 ? 2 : 0, from = word->at[first];
    piece[0] = piece[1] = '#';
    memcpy(piece + prefix, word->bytes + from, word->at[word->length] - from);
    for (size_t last = word->length; last > first; last--) {
        size_t length = prefix + word->at[last] - from;
        piece[length] = '\0';
        if (length <= self->longest_piece && find_piece(self, piece, id))
            return last;
    }
    return first;
}

/* Returns the number of pieces, or 0 if some part of the word matches none. */
static size_t spell(const Tokenizer *self, const Word *word, Token pieces[WORD_MAX_CHARS]) {
    size_t count = 0;
    for (size_t first = 0; first < word->length;) {
        uint32_t id = 0;
        size_t next = longest_piece(self, word, first, &id);
        if (next == first)
            return 0;
        TokenKind kind = first > 0 ? TOKEN_CONTINUED : TOKEN_WORD;
        pieces[count++] = (Token){id, kind, word->start[first], word->end[next - 1]};
        first = next;
    }
    return count;
}

static void end_word(Splitter *self) {
    Word *word = &self->word;
    if (word->length == 0)
        return;
    Token pieces[WORD_MAX_CHARS];
    size_t count = word->length <= WORD_MAX_CHARS ? spell(self->tokenizer, word, pieces) : 0;
    if (count == 0)
        pieces[count++] = (Token){self->tokenizer->unknown, TOKEN_UNKNOWN, word->start[0], word->last_end};
    for (size_t i = 0; i < count && self->count < self->capacity; i++)
        self->tokens[self->count++] = pieces[i];
    word->length = 0;
}

static void extend_word(Word *word, gunichar c, size_t start, size_t end) {
    size_t i = word->length++;
    word->last_end = end;
    if (i >= WORD_MAX_CHARS)
        return;
    word->at[i + 1] = word->at[i] + (size_t)g_unichar_to_utf8(c, word->bytes + word->at[i]);
    word->start[i] = start;
    word->end[i] = end;
}

static bool is_dropped(gunichar c) {
    if (c == '\t' || c == '\n' || c == '\r')
        return false;
    GUnicodeType type = g_unichar_type(c);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT || type == G_UNICODE_PRIVATE_USE ||
           c == REPLACEMENT_CHAR;
}

/* The reference's own ranges, which leave out kana, hangul and the newest ideographs. */
static bool is_ideograph(gunichar c) {
    static const gunichar ranges[][2] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ranges) && c >= ranges[i][0]; i++)
        if (c <= ranges[i][1])
            return true;
    return false;
}

/* Unlike g_unichar_ispunct(), this leaves out symbols beyond ASCII. */
static bool is_punctuation(gunichar c) {
    if (c < 0x80)
        return g_ascii_ispunct(c);
    GUnicodeType type = g_unichar_type(c);
    return type >= G_UNICODE_CONNECT_PUNCTUATION && type <= G_UNICODE_OPEN_PUNCTUATION;
}

/* GLib lowers only letters, but Unicode gives Roman numerals and circled letters a case too. */
static gunichar to_lower(gunichar c) {
    if (c >= 0x2160 && c <= 0x216F)
        return c + 0x10;
    if (c >= 0x24B6 && c <= 0x24CF)
        return c + 0x1A;
    return g_unichar_tolower(c);
}

static void read_char(Splitter *self, gunichar c, size_t start, size_t end) {
    if (is_dropped(c))
        return;
    if (g_unichar_isspace(c)) {
        end_word(self);
        return;
    }
    gunichar parts[G_UNICHAR_MAX_DECOMPOSITION_LENGTH];
    size_t count = g_unichar_fully_decompose(c, FALSE, parts, G_N_ELEMENTS(parts));
    for (size_t i = 0; i < count; i++) {
        if (g_unichar_type(parts[i]) == G_UNICODE_NON_SPACING_MARK)
            continue;
        bool alone = is_ideograph(c) || is_punctuation(parts[i]);
        if (alone)
            end_word(self);
        extend_word(&self->word, to_lower(parts[i]), start, end);
        if (alone)
            end_word(self);
    }
}

size_t tokenizer_split(const Tokenizer *self, const char *text, Token *tokens, size_t capacity) {
    Splitter splitter = {.tokenizer = self, .tokens = tokens, .capacity = capacity};
    for (size_t at = 0; text[at] && splitter.count < capacity;) {
        gunichar c = g_utf8_get_char_validated(text + at, -1);
        if (!g_unichar_validate(c)) {
            at++;
            continue;
        }
        size_t end = (size_t)(g_utf8_next_char(text + at) - text);
        read_char(&splitter, c, at, end);
        at = end;
    }
    end_word(&splitter);
    return splitter.count;
}
