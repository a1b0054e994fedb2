/* Any bytes as a text, and as a vocabulary. Tokens stay in order and inside the text, and a smaller capacity
 * gives a prefix. */
#include "encoder/tokenizer.h"
#include "fuzz.h"

#include <string.h>

enum { CAPACITY = 64 };

static void check_split(const Tokenizer *tokenizer, const char *text) {
    Token all[CAPACITY], some[CAPACITY];
    size_t count = tokenizer_split(tokenizer, text, all, CAPACITY), length = strlen(text);
    for (size_t i = 0; i < count; i++) {
        g_assert_cmpuint(all[i].id, <, tokenizer_size(tokenizer));
        g_assert_true(all[i].start < all[i].end && all[i].end <= length);
        g_assert_true(i == 0 || all[i - 1].start <= all[i].start);
    }
    g_assert_cmpuint(tokenizer_split(tokenizer, text, some, count / 2), ==, count / 2);
    for (size_t i = 0; i < count / 2; i++)
        g_assert_cmpuint(some[i].id, ==, all[i].id);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char small[] = "[UNK]\n[CLS]\n[SEP]\na\n##a\nab\n##b\ne\n##e\n.\n東\nᄒ\n##ᅡ\n##ᆫ\n";
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(Tokenizer) fixed = tokenizer_new(small, strlen(small), NULL);
    check_split(fixed, text);
    g_autoptr(Tokenizer) own = tokenizer_new(text, size, NULL);
    if (own)
        check_split(own, text);
    return 0;
}
