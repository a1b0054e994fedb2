/* Walking JSON that span_parse has checked. */
#include "base/json/span.h"

#include <string.h>

static bool is_blank(char c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static const char *skip_separators(const char *p, const char *end) {
    while (p < end && (is_blank(*p) || *p == ',' || *p == ':'))
        p++;
    return p;
}

/* From an opening quote to just past the closing one. */
static const char *skip_string(const char *p, const char *end) {
    while ((p = memchr(p + 1, '"', end - p - 1))) {
        size_t backslashes = 0;
        while (*(p - 1 - backslashes) == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return p + 1;
    }
    return end;
}

static const char *skip_value(const char *p, const char *end) {
    if (*p == '"')
        return skip_string(p, end);
    if (*p != '{' && *p != '[') {
        while (p < end && !is_blank(*p) && *p != ',')
            p++;
        return p;
    }
    for (int depth = 0; p < end;) {
        char c = *p;
        p = c == '"' ? skip_string(p, end) : p + 1;
        if (c == '{' || c == '[')
            depth++;
        else if ((c == '}' || c == ']') && --depth == 0)
            break;
    }
    return p;
}

Span span_of(const char *json) {
    return (Span){json, json ? strlen(json) : 0};
}

SpanType span_type(Span value) {
    if (!value.data || !value.size)
        return SPAN_ABSENT;
    switch (*value.data) {
    case '{':
        return SPAN_OBJECT;
    case '[':
        return SPAN_ARRAY;
    case '"':
        return SPAN_STRING;
    case 'n':
        return SPAN_NULL;
    case 't':
    case 'f':
        return SPAN_BOOL;
    default:
        return SPAN_NUMBER;
    }
}

SpanIter span_iter(Span container) {
    SpanType type = span_type(container);
    if (type != SPAN_OBJECT && type != SPAN_ARRAY)
        return (SpanIter){0};
    return (SpanIter){.next = container.data + 1,
                      .end = container.data + container.size - 1,
                      .in_object = type == SPAN_OBJECT};
}

static bool take_value(SpanIter *iter, Span *value) {
    const char *start = skip_separators(iter->next, iter->end);
    if (start >= iter->end)
        return false;
    iter->next = skip_value(start, iter->end);
    *value = (Span){start, iter->next - start};
    return true;
}

bool span_next(SpanIter *iter) {
    return iter->next && (!iter->in_object || take_value(iter, &iter->key)) && take_value(iter, &iter->value);
}

void span_pick(Span object, const char *const *keys, Span *values) {
    for (size_t i = 0; keys[i]; i++)
        values[i] = (Span){0};
    for (SpanIter it = span_iter(object); it.in_object && span_next(&it);)
        for (size_t i = 0; keys[i]; i++)
            if (span_is_string(it.key, keys[i]))
                values[i] = it.value;
}

Span span_get(Span object, const char *key) {
    Span value;
    span_pick(object, (const char *[]){key, NULL}, &value);
    return value;
}

static gunichar read_hex4(const char *p) {
    gunichar unit = 0;
    for (int i = 0; i < 4; i++)
        unit = unit * 16 + g_ascii_xdigit_value(p[i]);
    return unit;
}

/* `p` is at the backslash of a \u escape. Returns what follows it, or the pair that it starts. */
static const char *append_unicode_escape(GString *out, const char *p, const char *end) {
    gunichar c = read_hex4(p + 2);
    p += 6;
    if (c >= 0xD800 && c < 0xDC00 && end - p >= 6 && p[0] == '\\' && p[1] == 'u') {
        gunichar low = read_hex4(p + 2);
        if (low >= 0xDC00 && low < 0xE000) {
            c = 0x10000 + ((c - 0xD800) << 10) + (low - 0xDC00);
            p += 6;
        }
    }
    g_string_append_unichar(out, c && g_unichar_validate(c) ? c : 0xFFFD);
    return p;
}

char *span_string(Span value) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    if (span_type(value) != SPAN_STRING)
        return NULL;
    const char *p = value.data + 1;
    const char *end = value.data + value.size - 1;
    GString *text = g_string_sized_new(end - p);
    for (const char *escape; (escape = memchr(p, '\\', end - p));) {
        g_string_append_len(text, p, escape - p);
        if (escape[1] == 'u') {
            p = append_unicode_escape(text, escape, end);
        } else {
            g_string_append_c(text, meanings[strchr(letters, escape[1]) - letters]);
            p = escape + 2;
        }
    }
    return g_string_free(g_string_append_len(text, p, end - p), FALSE);
}

bool span_is_string(Span value, const char *text) {
    if (span_type(value) != SPAN_STRING)
        return false;
    /* Most comparisons are of a key with other keys, and end here. */
    if (*text && value.data[1] != *text && value.data[1] != '\\')
        return false;
    if (!memchr(value.data, '\\', value.size))
        return strlen(text) == value.size - 2 && memcmp(value.data + 1, text, value.size - 2) == 0;
    g_autofree char *decoded = span_string(value);
    return g_str_equal(decoded, text);
}

bool span_is_given(Span value) {
    return span_type(value) > SPAN_NULL;
}

bool span_is_true(Span value) {
    return span_type(value) == SPAN_BOOL && *value.data == 't';
}

bool span_is_false(Span value) {
    return span_type(value) == SPAN_BOOL && *value.data == 'f';
}

double span_number(Span value, double fallback) {
    if (span_type(value) != SPAN_NUMBER)
        return fallback;
    g_autofree char *text = span_dup(value);
    return g_ascii_strtod(text, NULL);
}

char *span_dup(Span value) {
    return g_strndup(value.data, value.size);
}

void span_append(GString *out, Span value) {
    if (!value.data)
        return;
    const char *end = value.data + value.size;
    for (const char *p = value.data; p < end;) {
        const char *run = p;
        while (p < end && !is_blank(*p))
            p = *p == '"' ? skip_string(p, end) : p + 1;
        g_string_append_len(out, run, p - run);
        while (p < end && is_blank(*p))
            p++;
    }
}
