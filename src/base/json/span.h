/* span.h: JSON read in place, as byte ranges of the original text. Whatever is relayed travels as spans,
 * since a parser's tree would change number text, escapes and repeated keys.
 *
 * Ownership: a Span borrows its text. Only span_parse checks syntax; the rest take spans that came from it.
 * An absent value is a Span with NULL data, and every function accepts one. */
#pragma once
#include "base/error.h"

typedef struct {
    const char *data;
    size_t size;
} Span;

/* For printf: "%.*s", SPAN_ARG(span). */
#define SPAN_ARG(span) (int)(span).size, (span).data

typedef enum {
    SPAN_ABSENT,
    SPAN_NULL,
    SPAN_BOOL,
    SPAN_NUMBER,
    SPAN_STRING,
    SPAN_ARRAY,
    SPAN_OBJECT
} SpanType;

/* Checks that the text is one strict JSON value in UTF-8, and gives it without the white space around it.
 * SB_ERROR_INVALID, or SB_ERROR_LIMIT past MAX_JSON_DEPTH. */
bool span_parse(const char *text, size_t size, Span *value, GError **error);
/* The same check of syntax alone, for callers that word their own errors. `cause` is NULL if all is well. */
typedef struct {
    const char *cause, *place;
    bool too_deep;
} SpanFault;
SpanFault span_scan(const char *text, size_t size, Span *value);
/* The span of JSON text that is known to be valid and trimmed. NULL is absent. */
Span span_of(const char *json);

SpanType span_type(Span value);
/* The last member of that name, as JavaScript and Python would read it; absent if there is none. */
Span span_get(Span object, const char *key);
/* Fills `values[i]` for each of the NULL-terminated `keys` in one pass: for large messages. */
void span_pick(Span object, const char *const *keys, Span *values);

/* Steps through an array or object: `for (SpanIter it = span_iter(v); span_next(&it);)`. */
typedef struct {
    Span key; /* a JSON string; absent in an array */
    Span value;
    const char *next, *end;
    bool in_object;
} SpanIter;
SpanIter span_iter(Span container);
bool span_next(SpanIter *iter);

/* A string's text, as valid UTF-8 in which a NUL or a lone surrogate reads as U+FFFD. NULL for other types.
 */
char *span_string(Span value);
bool span_is_string(Span value, const char *text);
/* Neither absent nor null. */
bool span_is_given(Span value);
bool span_is_true(Span value);
bool span_is_false(Span value);
double span_number(Span value, double fallback);
/* The JSON text itself, terminated. NULL if absent. */
char *span_dup(Span value);
/* Appends the value with no white space between its tokens, so on one line. Tokens are unchanged. */
void span_append(GString *out, Span value);
