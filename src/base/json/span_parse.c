/* Checking JSON syntax (RFC 8259) without building anything. */
#include "base/bounds.h"
#include "base/json/span.h"

#include <string.h>

typedef struct {
    const char *p, *end;
    const char *expected; /* what to say if the scan stops here */
    bool too_deep;
} Scanner;

static char peek(const Scanner *s) {
    return s->p < s->end ? *s->p : '\0';
}

static bool take(Scanner *s, char c) {
    if (peek(s) != c)
        return false;
    s->p++;
    return true;
}

static void skip_blanks(Scanner *s) {
    while (take(s, ' ') || take(s, '\n') || take(s, '\t') || take(s, '\r'))
        continue;
}

static bool take_token(Scanner *s, char c) {
    skip_blanks(s);
    return take(s, c);
}

static bool scan_word(Scanner *s, const char *word) {
    while (*word && take(s, *word))
        word++;
    return !*word;
}

static bool scan_digits(Scanner *s) {
    const char *start = s->p;
    while (g_ascii_isdigit(peek(s)))
        s->p++;
    return s->p > start;
}

static bool scan_number(Scanner *s) {
    take(s, '-');
    if (!take(s, '0') && !scan_digits(s))
        return false;
    if (take(s, '.') && !scan_digits(s))
        return false;
    if (!take(s, 'e') && !take(s, 'E'))
        return true;
    if (!take(s, '+'))
        take(s, '-');
    return scan_digits(s);
}

static bool scan_escape(Scanner *s) {
    if (take(s, 'u')) {
        for (int i = 0; i < 4; i++, s->p++)
            if (!g_ascii_isxdigit(peek(s)))
                return false;
        return true;
    }
    return peek(s) && strchr("\"\\/bfnrt", peek(s)) && take(s, peek(s));
}

static bool scan_string(Scanner *s) {
    s->expected = "expected a name in double quotes";
    if (!take_token(s, '"'))
        return false;
    s->expected = "a string is not closed, or holds a raw tab or an unknown escape (write \\ as \\\\)";
    do {
        const char *p = s->p;
        while (p < s->end && (unsigned char)*p >= 0x20 && *p != '"' && *p != '\\')
            p++;
        s->p = p;
        if (take(s, '"'))
            return true;
    } while (take(s, '\\') && scan_escape(s));
    return false;
}

static bool scan_key(Scanner *s) {
    if (!scan_string(s))
        return false;
    s->expected = "expected ':' after the name";
    return take_token(s, ':');
}

static bool scan_value(Scanner *s, int depth);

static bool scan_container(Scanner *s, int depth, char close) {
    s->too_deep = depth > MAX_JSON_DEPTH;
    if (s->too_deep)
        return false;
    if (take_token(s, close))
        return true;
    do {
        if (close == '}' && !scan_key(s))
            return false;
        if (!scan_value(s, depth))
            return false;
    } while (take_token(s, ','));
    s->expected = close == '}' ? "expected ',' or '}'" : "expected ',' or ']'";
    return take(s, close);
}

static bool scan_value(Scanner *s, int depth) {
    if (take_token(s, '{'))
        return scan_container(s, depth + 1, '}');
    if (take(s, '['))
        return scan_container(s, depth + 1, ']');
    s->expected = "expected a value";
    switch (peek(s)) {
    case '"':
        return scan_string(s);
    case 't':
        return scan_word(s, "true");
    case 'f':
        return scan_word(s, "false");
    case 'n':
        return scan_word(s, "null");
    default:
        return scan_number(s);
    }
}

static const char *describe(const Scanner *s) {
    if (s->too_deep)
        return "nested deeper than the limit of " G_STRINGIFY(MAX_JSON_DEPTH);
    if (s->p >= s->end)
        return "the text ends too early; a closing bracket or quote is missing";
    return s->expected;
}

SpanFault span_scan(const char *text, size_t size, Span *value) {
    Scanner s = {.p = text, .end = text + size};
    skip_blanks(&s);
    const char *start = s.p;
    if (!scan_value(&s, 0))
        return (SpanFault){describe(&s), s.p, s.too_deep};
    Span found = {start, s.p - start};
    skip_blanks(&s);
    if (s.p < s.end)
        return (SpanFault){"more text follows the end of the JSON", s.p, false};
    *value = found;
    return (SpanFault){0};
}

bool span_parse(const char *text, size_t size, Span *value, GError **error) {
    if (!size)
        return fail(error, SB_ERROR_INVALID, "expected JSON but found nothing");
    Span found = {0};
    SpanFault fault = span_scan(text, size, &found);
    if (!fault.cause && !g_utf8_validate_len(text, size, &fault.place))
        fault.cause = "not UTF-8";
    if (fault.cause)
        return fail(error, fault.too_deep ? SB_ERROR_LIMIT : SB_ERROR_INVALID, "invalid JSON at byte %td: %s",
                    fault.place - text, fault.cause);
    *value = found;
    return true;
}
