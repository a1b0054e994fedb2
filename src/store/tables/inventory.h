/* inventory.h: which backends have a listing, read in one query. A notice does not say what
 * changed, and reading every listing to find out would cost megabytes.
 *
 * Threads: any. */
#pragma once
#include "store/store.h"

typedef struct {
    char *definition;
    char *user; /* NULL: everyone's */
    char *content_hash;
} InventoryItem;

GPtrArray *inventory_listings(Store *store, GError **error); /* of InventoryItem */
/* Deletes one listing, and notifies STORE_TOPIC_LISTINGS. Absent is no error. */
bool inventory_drop_listing(Store *store, const BackendKey *key, GError **error);
