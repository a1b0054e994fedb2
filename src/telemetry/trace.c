#include "telemetry/trace.h"

#include <sodium.h>
#include <string.h>

enum { TRACE_DIGITS = 32, SPAN_DIGITS = 16, TRACE_AT = 3, PARENT_AT = 36, FLAGS_AT = 53, END_AT = 55 };

static bool is_hex(const char *text, size_t digits) {
    return strspn(text, "0123456789abcdef") == digits;
}

static bool is_id(const char *text, size_t digits) {
    return is_hex(text, digits) && strspn(text, "0") < digits && text[digits] == '-';
}

bool trace_parse(TraceContext *self, const char *traceparent) {
    *self = (TraceContext){0};
    const char *text = traceparent;
    if (!text || !is_hex(text, 2) || text[2] != '-' || g_str_has_prefix(text, "ff") ||
        !is_id(text + TRACE_AT, TRACE_DIGITS) || !is_id(text + PARENT_AT, SPAN_DIGITS) ||
        !is_hex(text + FLAGS_AT, 2))
        return false;
    /* A later version may append fields. */
    if (text[END_AT] && (text[END_AT] != '-' || g_str_has_prefix(text, "00")))
        return false;
    g_strlcpy(self->trace_id, text + TRACE_AT, sizeof self->trace_id);
    g_strlcpy(self->parent_id, text + PARENT_AT, sizeof self->parent_id);
    self->flags = (guint8)g_ascii_strtoull(text + FLAGS_AT, NULL, 16);
    return true;
}

void trace_open_span(TraceContext *self) {
    guint8 random[(TRACE_DIGITS + 2 * SPAN_DIGITS) / 2];
    randombytes_buf(random, sizeof random);
    sodium_bin2hex(self->span_id, sizeof self->span_id, random, SPAN_DIGITS / 2);
    sodium_bin2hex(self->client_span_id, sizeof self->client_span_id, random + SPAN_DIGITS / 2,
                   SPAN_DIGITS / 2);
    if (!*self->trace_id)
        sodium_bin2hex(self->trace_id, sizeof self->trace_id, random + SPAN_DIGITS, TRACE_DIGITS / 2);
}

void trace_format(const TraceContext *self, char traceparent[TRACEPARENT_SIZE]) {
    g_snprintf(traceparent, TRACEPARENT_SIZE, "00-%s-%s-%02x", self->trace_id,
               *self->span_id ? self->client_span_id : self->parent_id, self->flags);
}

double trace_lot(const TraceContext *self) {
    /* 52 bits from the end of the id, which is its random part. */
    return (double)g_ascii_strtoull(self->trace_id + TRACE_DIGITS - 13, NULL, 16) / 0x1p52;
}
