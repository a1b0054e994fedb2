/* streams.h: what the stdio and SSE readers make of a stream, as text that can be compared. */
#pragma once
#include <glib.h>

/* Each feeds the bytes in pieces whose sizes `cuts` picks, or with NULL all at once. The caller frees it. */
char *stream_as_lines(const char *data, size_t size, size_t limit, GRand *cuts);
char *stream_as_output(const char *data, size_t size, size_t limit,
                       GRand *cuts); /* a backend's, to its end */
char *stream_as_events(const char *data, size_t size, size_t limit, GRand *cuts);
