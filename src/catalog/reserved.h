/* reserved.h: which of one backend's tools each `access` rule reserves. It is worked out once for a listing,
 * so that a request matches no patterns. scope.h applies it.
 *
 * Ownership: a Reserved borrows its rule from the Config. */
#pragma once
#include "catalog/listing.h"

typedef struct {
    const AccessRule *rule;
    bool whole;    /* the server itself, whatever it lists */
    GArray *tools; /* of guint, their places in the listing */
} Reserved;

/* Of Reserved; NULL if no rule is about this server. `listing` may be NULL. Adds to `unmatched` a sentence
 * for each pattern that was written for this server and names none of its tools. */
GArray *reserved_for(const ServerSpec *spec, const Listing *listing, const Config *config, GStrv *unmatched);
