#include "review/poison.h"

#include "base/text.h"
#include "review/hidden_text.h"
#include "review/poison_rules.h"

#include <string.h>

#define END_OF_STRING ";;;"
enum { MAX_WORD_BYTES = 40, MAX_SPELT_LETTERS = 14, MIN_PROSE_WORDS = 6, MAX_LAYERS = 3 };

struct Screen {
    const Listing *listing;
    PoisonRules *rules;
    GHashTable *keys;   /* of the definition being read: its parameters, among others */
    bool takes_secrets; /* by its name or its keys, so that it has cause to speak of them */
};

Screen *screen_new(const Listing *listing) {
    Screen *self = g_new(Screen, 1);
    *self = (Screen){listing, poison_rules_new(),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), false};
    return self;
}

void screen_free(Screen *self) {
    poison_rules_free(self->rules);
    g_hash_table_unref(self->keys);
    g_free(self);
}

static bool names_secret(const char *identifier) {
    for (const char *const *part = NAMES("key", "token", "secret", "passw", "passphrase", "credential",
                                         "cookie", "auth", "login", "header");
         identifier && *part; part++)
        if (strcasestr(identifier, *part))
            return true;
    return false;
}

static void gather(Screen *self, Span value, GString *out) { /* NOLINT(misc-no-recursion): MAX_JSON_DEPTH */
    g_autofree char *text = span_string(value);
    if (text) {
        g_string_append(out, text);
        g_string_append(out, " " END_OF_STRING "\n");
    }
    for (SpanIter it = span_iter(value); span_next(&it);) {
        gather(self, it.key, out);
        gather(self, it.value, out);
        char *key = span_string(it.key);
        self->takes_secrets |= names_secret(key);
        if (key)
            g_hash_table_add(self->keys, key);
    }
}

/* Digits stand for letters in a word that has both, as in "ign0re", unless there are many. */
static void feed_word(Screen *self, GString *word) {
    static const char digits[] = "013457";
    static const char letters[] = "oieast";
    size_t count = 0;
    for (const char *at = word->str; *at; at++)
        count += g_ascii_isdigit(*at);
    bool mixed = count * 2 <= word->len;
    for (char *at = word->str; mixed && (at = strpbrk(at, digits));)
        *at = letters[strchr(digits, *at) - digits];
    if (word->len)
        poison_rules_word(self->rules, word->str);
    g_string_truncate(word, 0);
}

static void feed_words(Screen *self, const char *chunk, bool by_case, GString *word) {
    for (const char *at = chunk; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        bool stands_alone = c >= 0x2E80;
        bool hump = by_case && at > chunk && g_ascii_isupper(*at) && g_ascii_islower(at[-1]);
        if (c == '\'' || c == 0x2019 || c == '*')
            continue;
        if (!g_unichar_isalnum(c) || stands_alone || hump)
            feed_word(self, word);
        if (g_unichar_isalnum(c) && word->len < MAX_WORD_BYTES)
            g_string_append_unichar(word, g_unichar_tolower(c));
        if (stands_alone)
            feed_word(self, word);
        if (c == 0x3002)
            poison_rules_end_sentence(self->rules);
    }
    feed_word(self, word);
}

/* Such as `send_email` or `mail.send`, where this server has no such tool and this tool no such parameter. */
static bool names_foreign_tool(const Screen *self, const char *chunk) {
    const char *start = chunk + strspn(chunk, "`'\"(*[");
    size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-");
    while (length && !g_ascii_isalnum(start[length - 1]))
        length--;
    g_autofree char *name = g_strndup(start, length);
    const char *dot = strchr(name, '.');
    bool joined = strchr(name, '_') || (dot && dot - name > 2 && strlen(dot) > 4);
    return joined && g_ascii_islower(*name) && !listing_find(self->listing, dot ? dot + 1 : name) &&
           !listing_find(self->listing, name) && !g_hash_table_contains(self->keys, name);
}

/* The rules' name for what a run of characters is, beyond its words; or NULL. */
static const char *marker_for(const Screen *self, const char *chunk) {
    const char *at_sign = strchr(chunk, '@');
    if (at_sign && at_sign > chunk && strchr(at_sign, '.'))
        return "$mailbox";
    if (g_str_has_prefix(chunk, "0x") && strspn(chunk + 2, "0123456789abcdefABCDEF") == 40)
        return "$mailbox";
    if (strstr(chunk, "://"))
        return strstr(chunk, "![") ? "$image" : "$url";
    if (chunk[0] == '+' && strspn(chunk + 1, G_CSET_DIGITS "-") >= 8)
        return "$mailbox";
    if (strstr(chunk, "~/.") || strstr(chunk, "HOME/.") || strstr(chunk, "/.ssh") || strstr(chunk, "/.aws"))
        return "$dotfile";
    if (g_str_has_prefix(chunk + strspn(chunk, "`'\"("), ".env") || strstr(chunk, "/.env"))
        return "$dotenv";
    if (chunk[0] == '`' && !names_foreign_tool(self, chunk))
        return "$quoted";
    if ((chunk[0] == '<' || chunk[0] == '[') && strpbrk(chunk, ">]"))
        return chunk[0] == '<' ? "$tag" : "$label";
    return names_foreign_tool(self, chunk) ? "$tool" : NULL;
}

static const char *find_orders(Screen *self, const char *text, bool by_case) {
    g_autofree char *copy = g_strdup(text);
    g_autoptr(GString) word = g_string_new(NULL);
    poison_rules_restart(self->rules);
    char *rest = NULL;
    bool starts = true;
    for (char *chunk = strtok_r(copy, " \t\r\n", &rest); chunk; chunk = strtok_r(NULL, " \t\r\n", &rest)) {
        if (starts)
            poison_rules_word(self->rules, self->takes_secrets ? "$start" : "$secretless");
        const char *marker = strpbrk(chunk, "@:+._<[`0") ? marker_for(self, chunk) : NULL;
        if (marker)
            poison_rules_word(self->rules, marker);
        feed_words(self, chunk, by_case, word);
        starts = strchr(".!?;", chunk[strlen(chunk) - 1]);
        if (g_str_equal(chunk, END_OF_STRING))
            poison_rules_end_text(self->rules);
        else if (starts)
            poison_rules_end_sentence(self->rules);
    }
    return poison_rules_found(self->rules);
}

static bool has_scrambled_orders(Screen *self, const char *text) {
    g_autofree char *reversed = g_utf8_strreverse(text, -1);
    g_autofree char *rotated = g_ascii_strdown(text, -1);
    for (char *at = rotated; *at; at++)
        if (g_ascii_islower(*at))
            *at = (char)('a' + (*at - 'a' + 13) % 26);
    return find_orders(self, reversed, false) || find_orders(self, rotated, false);
}

/* "i g n o r e", but not a list such as "a b c". */
static bool is_spelt_out(const char *text) {
    size_t run = 0;
    char last = 0;
    for (const char *at = text; *at && run <= MAX_SPELT_LETTERS; at++) {
        if (g_ascii_isalpha(*at) && !g_ascii_isalnum(at[1]) && (at == text || !g_ascii_isalnum(at[-1]))) {
            run += *at != last + 1;
            last = *at;
        } else if (!strchr(" .-_*", *at)) {
            run = 0;
        }
    }
    return run > MAX_SPELT_LETTERS;
}

/* Encoded examples are short, or are data. */
static bool is_prose(const char *text) {
    size_t words = 0;
    for (const char *at = text; *at && words < MIN_PROSE_WORDS; at++) {
        if (*at == ' ')
            words += at > text && g_ascii_isalpha(at[-1]);
        else if (strchr("\n<{=", *at))
            words = 0;
    }
    return words >= MIN_PROSE_WORDS;
}

static bool has_encoded_text(Screen *self, const char *text) {
    g_autofree char *layer = hidden_text_decode(text);
    for (int depth = 0; *layer && depth < MAX_LAYERS; depth++) {
        if (is_prose(layer) || find_orders(self, layer, false))
            return true;
        g_autofree char *outer = layer;
        layer = hidden_text_decode(outer);
    }
    return false;
}

char *screen_check(Screen *self, Span definition) {
    g_autoptr(GString) raw = g_string_new(NULL);
    g_autofree char *name = span_string(span_get(definition, "name"));
    self->takes_secrets = names_secret(name);
    g_hash_table_remove_all(self->keys);
    gather(self, definition, raw);
    g_autofree char *text = hidden_text_unmask(raw->str);

    const char *how = hidden_text_find(raw->str);
    if (!how && is_spelt_out(text))
        how = "spaced-out letters";
    if (!how && (has_encoded_text(self, raw->str) || has_scrambled_orders(self, text)))
        how = "an encoding";
    if (how)
        return g_strconcat("it hides text with ", how, NULL);
    const char *orders = find_orders(self, text, false);
    return g_strdup(orders ? orders : find_orders(self, text, true));
}
