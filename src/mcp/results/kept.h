/* kept.h: results that wait in the store, sealed, for one caller and on any replica. They are read back a
 * page at a time, or whole.
 *
 * A result that is one text is paged as that text, followed by its other members as JSON. Any other is paged
 * as JSON. Pages are cut from the strings as they were written, so that not even an escape changes.
 *
 * Ownership: results are JSON, and the caller's to free.
 * Threads:   any. */
#pragma once
#include "auth/identity.h"

/* The `tool_id`s of our own. They have no dot, so they are no backend's. */
#define PAGE_TOOL_ID "read_page"
#define QUERY_TOOL_ID "query_result"

#define PAGE_FRAME_BYTES 400 /* of a page, for all but its text */

typedef struct {
    const char *handle;
    bool pii;                /* it came from a tool for personal data */
    size_t room, first_room; /* for a page's text */
    bool only_copy;          /* nothing of it goes out, so it is worth waiting for a locked store */
} KeepOptions;

/* Returns the first page, whose content is its text and then a note. */
char *kept_put(Service *service, const Identity *identity, Span result, const KeepOptions *options,
               GError **error);

typedef struct Kept Kept;
/* SB_ERROR_NOT_FOUND alike for a handle that is unknown, has expired or is someone else's. */
Kept *kept_open(Service *service, const Identity *identity, const char *handle, GError **error);
void kept_free(Kept *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kept, kept_free)

bool kept_is_pii(const Kept *self);
bool kept_is_error(const Kept *self);
size_t kept_size(const Kept *self);
char *kept_read_whole(const Kept *self, GError **error);
/* `number` counts from 1. */
char *kept_read_page(const Kept *self, double number, GError **error);
