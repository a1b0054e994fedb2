/* content.h: what a tool's result says, as text and as data, however its server laid it out.
 *
 * Ownership: spans borrow the result; strings are the caller's. */
#pragma once
#include "base/json/span.h"

bool block_is_media(Span block);
/* The JSON string of a text block or an embedded text. Absent for any other. */
Span block_text(Span block);
/* The JSON string, in base64, of an image, a sound or an embedded file. Absent for any other. */
Span block_bytes(Span block);

/* The kept text, as a JSON string with the server's own escapes: the blocks' texts, each starting a line.
 * A result with none gives its structuredContent instead, or else the base64 of its only block. */
char *content_written_text(Span result);
/* The same, decoded and without a byte order mark. */
char *content_text(Span result);

/* Steps through a text: `for (Line line = {.next = text}; line_next(&line);)`. */
typedef struct {
    const char *next, *start;
    size_t size; /* without its LF or CRLF */
    size_t number;
} Line;
bool line_next(Line *line);
size_t lines_count(const char *start, const char *end); /* those that are not blank */

typedef struct {
    Span json;          /* absent if the result holds no data */
    const char *source; /* for people: "JSON", "CSV" and so on */
    size_t lines_left;  /* of the text, that are no part of it */
    char *converted;    /* what `json` points into, unless that is the result or its text */
} Data;
void data_clear(Data *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Data, data_clear)
