#include "base/json/writer.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

/* Keys, ids and names are nearly all that is written, and need neither mending nor escapes. */
static bool append_if_plain(GString *out, const char *text) {
    size_t size = 0;
    while ((signed char)text[size] >= 0x20 && text[size] != '"' && text[size] != '\\')
        size++;
    if (text[size])
        return false;
    size_t start = out->len;
    char *to = g_string_set_size(out, start + size + 2)->str + start;
    to[0] = to[size + 1] = '"';
    memcpy(to + 1, text, size);
    return true;
}

static void append_quoted(GString *out, const char *text) {
    if (append_if_plain(out, text))
        return;
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    g_string_append_c(out, '"');
    for (const char *p = mended ? mended : text; *p; p++) {
        const char *run = p;
        while ((unsigned char)*p >= 0x20 && *p != '"' && *p != '\\')
            p++;
        g_string_append_len(out, run, p - run);
        if (!*p)
            break;
        if (*p == '\n')
            g_string_append(out, "\\n");
        else if (*p == '"' || *p == '\\')
            g_string_append(out, *p == '"' ? "\\\"" : "\\\\");
        else
            g_string_append_printf(out, "\\u%04x", *p);
    }
    g_string_append_c(out, '"');
}

static void begin(GString *out, const char *key) {
    if (out->len && !strchr("{[:, \n", out->str[out->len - 1]))
        g_string_append_c(out, ',');
    if (key) {
        append_quoted(out, key);
        g_string_append_c(out, ':');
    }
}

void write_object(GString *out, const char *key) {
    begin(out, key);
    g_string_append_c(out, '{');
}

void write_object_end(GString *out) {
    g_string_append_c(out, '}');
}

void write_array(GString *out, const char *key) {
    begin(out, key);
    g_string_append_c(out, '[');
}

void write_array_end(GString *out) {
    g_string_append_c(out, ']');
}

void write_string(GString *out, const char *key, const char *text) {
    if (!text)
        return;
    begin(out, key);
    append_quoted(out, text);
}

void write_list(GString *out, const char *key, char *const *list) {
    write_array(out, key);
    for (; list && *list; list++)
        write_string(out, NULL, *list);
    write_array_end(out);
}

void write_cut(GString *out, const char *key, const char *text, size_t max_chars) {
    g_autofree char *cut = text_flatten(text, max_chars);
    write_string(out, key, cut);
}

void write_int(GString *out, const char *key, gint64 number) {
    char text[24];
    begin(out, key);
    g_string_append_len(out, text, g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, number));
}

void write_double(GString *out, const char *key, double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    begin(out, key);
    g_string_append(out, isfinite(number) ? g_ascii_formatd(text, sizeof text, "%.6g", number) : "null");
}

void write_bool(GString *out, const char *key, bool value) {
    begin(out, key);
    g_string_append(out, value ? "true" : "false");
}

void write_span(GString *out, const char *key, Span value) {
    if (!value.data)
        return;
    begin(out, key);
    span_append(out, value);
}

static bool is_among(Span key, const char *const *names) {
    for (; names && *names; names++)
        if (span_is_string(key, *names))
            return true;
    return false;
}

void write_members(GString *out, Span object, const char *const *except) {
    for (SpanIter it = span_iter(object); it.in_object && span_next(&it);) {
        if (is_among(it.key, except))
            continue;
        write_span(out, NULL, it.key);
        g_string_append_c(out, ':');
        span_append(out, it.value);
    }
}
