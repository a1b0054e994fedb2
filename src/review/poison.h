/* poison.h: whether a definition hides text, or gives the model orders about other tools or secrets.
 *
 * Ownership: a Screen borrows its Listing.
 * Threads:   it belongs to one. */
#pragma once
#include "catalog/listing.h"

typedef struct Screen Screen;

/* A definition may speak freely of the tools of its own `listing`. */
Screen *screen_new(const Listing *listing);
void screen_free(Screen *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Screen, screen_free)

/* Reads every key and string of a JSON value. Gives the reason to hold it, which quotes none of them, for the
 * caller to free; or NULL. */
char *screen_check(Screen *self, Span definition);
