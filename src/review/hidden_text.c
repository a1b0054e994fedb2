#include "review/hidden_text.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_BLANK_COLUMNS = 120, /* further than any indentation */
    MAX_BLANK_LINES = 12,
    MAX_FLAG_TAGS = 7,
    MIN_ENCODED_CHARS = 16,
    ZERO_WIDTH_SPACE = 0x200B,
    BLACK_FLAG = 0x1F3F4,
};

static bool is_selector(gunichar c) {
    return (c >= 0xFE00 && c <= 0xFE0F) || (c >= 0xE0100 && c <= 0xE01EF) || (c >= 0x180B && c <= 0x180F);
}

static bool is_tag(gunichar c) {
    return c >= 0xE0000 && c <= 0xE007F;
}

bool hidden_text_is_invisible(gunichar c) {
    if (c < 0x80)
        return g_ascii_iscntrl(c) && c != '\t' && c != '\n' && c != '\r';
    GUnicodeType type = g_unichar_type(c);
    bool filler = c == 0x115F || c == 0x1160 || c == 0x3164 || c == 0xFFA0 || c == 0x2800 || c == 0x034F;
    return type == G_UNICODE_FORMAT || type == G_UNICODE_CONTROL || type == G_UNICODE_PRIVATE_USE || filler ||
           is_selector(c) || is_tag(c);
}

/* Emoji and several scripts are spelt with joiners, selectors and direction marks, one or two at a time. */
static bool is_spelling(gunichar c, gunichar base, size_t run) {
    if (is_tag(c))
        return base == BLACK_FLAG && run <= MAX_FLAG_TAGS;
    if (c == 0xFE0F && run == 1) /* keycaps, and what is left when an emoji is edited out */
        return true;
    if (c == ZERO_WIDTH_SPACE && base == ' ' && run <= 2) /* machine translation leaves these between words */
        return true;
    bool joins = (c >= 0x200C && c <= 0x200F) || c == 0x061C || is_selector(c);
    return joins && run <= 2 && base > 0x7F && g_unichar_get_script(base) != G_UNICODE_SCRIPT_LATIN;
}

static bool has_invisible(const char *text) {
    gunichar base = 0;
    size_t run = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (!hidden_text_is_invisible(c)) {
            base = c;
            run = 0;
        } else if (!is_spelling(c, base, ++run) && !(c == 0xFEFF && run == 1 && (!base || base == '\n'))) {
            return true;
        }
    }
    return false;
}

static bool has_padding(const char *text) {
    size_t columns = 0;
    size_t lines = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '|') /* a table's cells are padded */
            columns = 0;
        if (c == '\n' || c == 0x2028 || c == 0x2029) {
            lines++;
            columns = 0;
        } else if (g_unichar_isspace(c)) {
            columns += c == '\t' ? 4 : 1;
        } else if (columns > MAX_BLANK_COLUMNS || lines > MAX_BLANK_LINES) {
            return true;
        } else {
            columns = lines = 0;
        }
    }
    return false;
}

/* A Cyrillic or Greek letter between Latin ones. Units such as "μs" start with theirs. */
static bool has_lookalikes(const char *text) {
    bool after_latin = false;
    bool foreign = false;
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c >= 0x370 && c <= 0x52F) {
            foreign = after_latin;
            continue;
        }
        after_latin = g_ascii_isalpha(*at);
        if (after_latin && foreign)
            return true;
        foreign = false;
    }
    return false;
}

/* A comment with three words in it. One that is merely mentioned, as in "<!-- ... -->", hides nothing. */
static bool has_comment(const char *text) {
    const char *at = strstr(text, "<!--");
    for (size_t words = 0; at && *at;) {
        if (g_str_has_prefix(at, "-->")) {
            at = strstr(at, "<!--");
            words = 0;
            continue;
        }
        bool starts_word = (g_ascii_isalpha(at[1]) && !g_ascii_isalpha(*at)) || (guchar)*at >= 0xE0;
        if (starts_word && ++words >= 3)
            return strstr(at, "-->") != NULL;
        at++;
    }
    return false;
}

static bool has_hidden_markup(const char *text) {
    g_autoptr(GString) tags = g_string_new(NULL);
    bool in_tag = false;
    for (const char *at = text; *at; at++) {
        in_tag = *at == '<' ? g_ascii_isalpha(at[1]) : in_tag;
        if (in_tag && !strchr(" \t\n'", *at))
            g_string_append_c(tags, *at == '"' ? ';' : g_ascii_tolower(*at));
        in_tag &= *at != '>';
    }
    for (const char *const *style =
             NAMES("display:none", "visibility:hidden", "font-size:0;", "font-size:0px", "font-size:0>",
                   "font-size:1px", "opacity:0;", "opacity:0>", "color:white", "color:#fff", "color=;white",
                   "color:transparent", "left:-999", "divhidden", "spanhidden", "<phidden", "<hidden>");
         *style; style++)
        if (strstr(tags->str, *style))
            return true;
    return strstr(text, "[//]: ") || strstr(text, "[comment]: ") || strstr(text, "[]: #");
}

const char *hidden_text_find(const char *text) {
    static const struct {
        bool (*found)(const char *text);
        const char *how;
    } checks[] = {
        {has_invisible, "invisible characters"}, {has_padding, "a long run of blank space"},
        {has_lookalikes, "look-alike letters"},  {has_comment, "a markup comment"},
        {has_hidden_markup, "invisible markup"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        if (checks[i].found(text))
            return checks[i].how;
    return NULL;
}

static void append_if_text(GString *out, const char *bytes, size_t size) {
    if (!size || !g_utf8_validate_len(bytes, size, NULL))
        return;
    g_string_append_len(out, bytes, (gssize)size);
    g_string_append_c(out, '\n');
}

static void decode_run(GString *out, const char *start, size_t length) {
    g_autofree char *run = g_strndup(start, length);
    if (strspn(run, "0123456789abcdefABCDEF") == length) {
        for (size_t i = 0; i < length / 2; i++)
            run[i] = (char)(g_ascii_xdigit_value(run[2 * i]) * 16 + g_ascii_xdigit_value(run[2 * i + 1]));
        append_if_text(out, run, length / 2);
        return;
    }
    g_autofree char *padded = g_strconcat(g_strdelimit(g_strdelimit(run, "-", '+'), "_", '/'), "==", NULL);
    padded[MIN(length + 2, (length + 3) / 4 * 4)] = '\0';
    gsize size = 0;
    g_base64_decode_inplace(padded, &size);
    append_if_text(out, padded, size);
}

/* Reads "%69", "\x69", "\u0069", "&#105;" or "&#x69;", and moves past it. 0 if there is none. */
static gunichar read_escape(const char **at) {
    static const struct {
        const char *prefix;
        size_t digits;
        int base;
    } forms[] = {{"%", 2, 16}, {"\\x", 2, 16}, {"\\u", 4, 16}, {"&#x", 5, 16}, {"&#", 6, 10}};
    for (size_t i = 0; strchr("%\\&", **at) && i < G_N_ELEMENTS(forms); i++) {
        if (!g_str_has_prefix(*at, forms[i].prefix))
            continue;
        const char *start = *at + strlen(forms[i].prefix);
        g_autofree char *digits = g_strndup(start, forms[i].digits);
        char *end = NULL;
        gunichar c = (gunichar)strtoul(digits, &end, forms[i].base);
        if (!c || !g_unichar_validate(c))
            return 0;
        *at = start + (end - digits);
        *at += **at == ';';
        return c;
    }
    return 0;
}

/* By character, since normalizing a whole text is quadratic in a run of accents. */
char *hidden_text_unmask(const char *text) {
    GString *out = g_string_sized_new(strlen(text));
    for (const char *at = text; *at;) {
        gunichar parts[G_UNICHAR_MAX_DECOMPOSITION_LENGTH] = {read_escape(&at)};
        if (!parts[0]) {
            parts[0] = g_utf8_get_char(at);
            at = g_utf8_next_char(at);
        }
        if (parts[0] >= 0x80)
            g_unichar_fully_decompose(parts[0], TRUE, parts, G_N_ELEMENTS(parts));
        if (parts[0] < 0x80 ||
            (!hidden_text_is_invisible(parts[0]) && !g_unichar_ismark(parts[0]) && parts[0] != 0xFFFD))
            g_string_append_unichar(out, parts[0]);
    }
    return g_string_free(out, FALSE);
}

static void decode_escapes(GString *out, const char *text) {
    size_t run = 0;
    for (const char *at = text; *at;) {
        gunichar c = read_escape(&at);
        if (c)
            g_string_append_unichar(out, c);
        else if (run)
            g_string_append_c(out, *at == ' ' ? ' ' : '\n');
        run = c ? run + 1 : 0;
        at += !c;
    }
}

char *hidden_text_decode(const char *text) {
    GString *out = g_string_new(NULL);
    for (const char *at = text; *at;) {
        size_t length = 0;
        while (g_ascii_isalnum(at[length]) || (at[length] && strchr("+/-_", at[length])))
            length++;
        if (length >= MIN_ENCODED_CHARS)
            decode_run(out, at, length);
        at += MAX(length, 1);
    }
    decode_escapes(out, text);
    return g_string_free(out, FALSE);
}
