/* catalog.h: a catalog from a file of recorded listings, indexed as if its servers had just given them.
 */
#pragma once
#include "catalog/catalog.h"
#include "encoder/loader.h"

/* The file is {"servers": [{"id", "serverInfo", "instructions", "tools"}]}. The config's own servers take no
 * part. */
Catalog *eval_catalog_read(const char *path, const Config *config, const ModelSet *models, GError **error);
/* One of those servers' listings. It has no tools if `entry` has none. */
Listing *eval_listing_read(const char *id, Span entry, const ModelSet *models, GError **error);
