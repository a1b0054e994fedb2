/* result_pages.h: with `max_result_bytes`, a long result is handed over a page at a time, and none of it is
 * lost.
 *
 * A result that is one text is paged as that text, followed by its other members as JSON. Any other is paged
 * as JSON. Images and audio are of no use in pieces, so they come whole with the first page. The pages wait
 * in the store, sealed, for that caller alone and on any replica. Results are JSON, and the caller's to free.
 */
#pragma once
#include "auth/identity.h"

/* The `tool_id` that reads a page. It has no dot, so it is no backend's. */
#define PAGE_TOOL_ID "read_page"

/* The first page. NULL if the result fits, or the rest cannot be kept: it then goes out whole. */
char *result_pages_split(EphemeralWriter *writer, const Identity *identity, Span result, size_t max_bytes);
char *result_pages_read(EphemeralWriter *writer, const Identity *identity, Span args, GError **error);
