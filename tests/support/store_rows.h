/* store_rows.h: plausible rows for the store's tests, and ways to compare what is left. */
#pragma once
#include "store/tables/registrations.h"
#include "support/test_store.h"

#define SAMPLE_ENTRY "{\"url\":\"https://db.example/mcp\",\"headers\":{\"Authorization\":\"hunter2\"}}"
#define SAMPLE_TOOLS "[{\"name\":\"caf\xC3\xA9\", \"n\":1e400}]"

/* In the user tier, or the org tier if `user` is NULL. */
BackendKey rows_register(Store *store, const char *user, const char *id, const char *definition);

/* Vectors for "shared" and for the definition itself, a listing, a status and an "oauth" credential. */
bool rows_ingest(Store *store, const BackendKey *key, GError **error);
void rows_assert_ingested(Store *store, const BackendKey *key);

/* Asserts that every definition's rows have a claim, and that vectors and their links match. */
void rows_assert_no_orphan(Store *store);

/* Every row of the tables and columns that `shape` has, as sorted lines. Bookkeeping is left out. */
char *rows_dump(Sql *sql, Sql *shape);
char *rows_dump_store(Store *store);
