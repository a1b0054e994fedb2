/* inventory.h: which backends have a listing or a sign-in, read in one query. A notice does not say what
 * changed, and reading every listing to find out would cost megabytes.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

typedef struct {
    char *definition;
    char *user; /* NULL: everyone's */
    char *mark; /* changes whenever the row does */
} InventoryItem;

/* Of InventoryItem. The mark is the listing's content hash. */
GPtrArray *inventory_listings(Store *store, GError **error);
/* The same, for the credentials of one kind. */
GPtrArray *inventory_credentials(Store *store, const char *kind, GError **error);
