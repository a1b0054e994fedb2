/* Every library escapes a different set of characters, so a value's spellings cannot be listed. Instead the
 * text is unescaped, in each way in turn, and a find is traced back to the bytes that it came from. */
#include "base/redact.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define MAX_LAYERS 2
#define LONG_KEY_BYTES 20 /* a key of this length is hidden also where only its start is quoted */
#define KEY_START_BYTES 12
#define KEY_CHARS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+="

/* If an escape starts at `p`, appends what it stands for and gives its length. Otherwise 0. */
typedef size_t (*Unescape)(const char *p, GString *out);

/* 0 if they are not all hex digits, so NUL is never unescaped. */
static gunichar read_hex(const char *p, int digits) {
    gunichar value = 0;
    for (int i = 0; i < digits; i++) {
        if (!g_ascii_isxdigit(p[i]))
            return 0;
        value = value * 16 + g_ascii_xdigit_value(p[i]);
    }
    return value;
}

static size_t emit_byte(GString *out, gunichar byte, size_t length) {
    g_string_append_c(out, (char)byte);
    return length;
}

static size_t emit_char(GString *out, gunichar c, size_t length) {
    g_string_append_unichar(out, c);
    return length;
}

static size_t unescape_url(const char *p, GString *out) {
    return *p == '%' && read_hex(p + 1, 2) ? emit_byte(out, read_hex(p + 1, 2), 3) : 0;
}

static size_t unescape_form(const char *p, GString *out) {
    return *p == '+' ? emit_byte(out, ' ', 1) : unescape_url(p, out);
}

static size_t unescape_literal(const char *p, GString *out) {
    if (*p != '\\' || !p[1])
        return 0;
    gunichar unit = p[1] == 'u' ? read_hex(p + 2, 4) : 0;
    gunichar low = unit >> 10 == 0x36 && p[6] == '\\' && p[7] == 'u' ? read_hex(p + 8, 4) : 0;
    if (low >> 10 == 0x37)
        return emit_char(out, 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF)), 12);
    if (unit)
        return emit_char(out, unit, 6);
    if (p[1] == 'x' && read_hex(p + 2, 2))
        return emit_byte(out, read_hex(p + 2, 2), 4);
    return emit_byte(out, p[1] == 'n' ? '\n' : p[1] == 'r' ? '\r' : p[1] == 't' ? '\t' : (guchar)p[1], 2);
}

static size_t unescape_html(const char *p, GString *out) {
    static const char *const entities[] = {"&&amp;", "<&lt;", ">&gt;", "\"&quot;", "'&apos;"};
    if (*p != '&')
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(entities); i++)
        if (g_str_has_prefix(p, entities[i] + 1))
            return emit_byte(out, (guchar)entities[i][0], strlen(entities[i] + 1));
    if (p[1] != '#')
        return 0;
    bool hex = p[2] == 'x';
    char *end = NULL;
    guint64 code = g_ascii_strtoull(p + 2 + hex, &end, hex ? 16 : 10);
    return code && code <= 0x10FFFF && *end == ';' ? emit_char(out, (gunichar)code, end + 1 - p) : 0;
}

/* One reading of the text. */
typedef struct {
    const char *text;
    const guint32 *origin; /* for each byte and the end, its place in the original; NULL in that itself */
} View;

static size_t origin_of(View view, size_t place) {
    return view.origin ? view.origin[place] : place;
}

static void mark_value(View view, const char *value, bool *hidden) {
    size_t size = strlen(value);
    bool is_key = size >= LONG_KEY_BYTES && !value[strspn(value, KEY_CHARS)];
    g_autofree char *start = g_strndup(value, is_key ? KEY_START_BYTES : size);
    for (const char *found = view.text; size && (found = strstr(found, start)); found++) {
        size_t length = strlen(start);
        while (length < size && found[length] == value[length])
            length++;
        size_t from = origin_of(view, found - view.text);
        memset(hidden + from, true, origin_of(view, found - view.text + length) - from);
    }
}

static void mark_values(View view, char *const *values, bool *hidden) {
    for (; *values; values++)
        mark_value(view, *values, hidden);
}

static void mark_unescaped(View view, Unescape unescape, int layers, char *const *values, bool *hidden) {
    size_t size = strlen(view.text);
    g_autoptr(GString) text = g_string_sized_new(size);
    g_autofree guint32 *origin = g_new0(guint32, size + 1); /* no escape is shorter than what it stands for */
    for (size_t place = 0; place < size;) {
        size_t first = text->len;
        size_t length = unescape(view.text + place, text);
        if (!length)
            length = emit_byte(text, (guchar)view.text[place], 1);
        while (first < text->len)
            origin[first++] = origin_of(view, place);
        place += length;
    }
    origin[text->len] = origin_of(view, size);
    if (g_str_equal(text->str, view.text))
        return;
    View unescaped = {text->str, origin};
    mark_values(unescaped, values, hidden);
    if (layers > 1)
        mark_unescaped(unescaped, unescape, layers - 1, values, hidden);
}

char *redact(const char *text, char *const *values) {
    static const struct {
        const char *signs;
        Unescape unescape;
    } escapings[] = {
        {"%", unescape_url}, {"+", unescape_form}, {"\\", unescape_literal}, {"&", unescape_html}};
    if (!text || !*values)
        return g_strdup(text);
    /* All are marked before any is replaced, so that two values which overlap leave nothing of either. */
    g_autofree bool *hidden = g_new0(bool, strlen(text) + 1);
    View original = {text, NULL};
    mark_values(original, values, hidden);
    for (size_t i = 0; i < G_N_ELEMENTS(escapings); i++)
        if (strpbrk(text, escapings[i].signs))
            mark_unescaped(original, escapings[i].unescape, MAX_LAYERS, values, hidden);
    GString *out = g_string_new(NULL);
    for (size_t i = 0; text[i]; i++) {
        if (!hidden[i])
            g_string_append_c(out, text[i]);
        else if (!i || !hidden[i - 1])
            g_string_append(out, "***");
    }
    return g_string_free(out, FALSE);
}
