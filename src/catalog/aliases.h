/* aliases.h: the names by which a server may be asked for. Its id is often a nickname ("code", "prod-db"),
 * while hosts and people say the product's name.
 *
 * Ownership: every result is the caller's to free.
 * Threads:   any. */
#pragma once
#include "catalog/listing.h"

/* What its tools' texts begin with: the id, then the words of the product's name that the id lacks. */
char *aliases_service(const Listing *listing);

/* All its names, a line each: the id, the product, the package or host that the config gives, and any prefix
 * that many of its tools share. They are only ever matched, never shown. `listing` may be NULL. */
char *aliases_of(const ServerSpec *spec, const Listing *listing);
