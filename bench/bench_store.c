/* What the store adds to a start and to a request, with the vectors of 10,000 tools.
 *
 * Usage: bench_store [postgresql://...]   (an unused database; SQLite in a scratch folder without it) */
#include "store/backup.h"
#include "store/tables/token_cache.h"
#include "store/tables/vectors.h"
#include "support/test_store.h"

enum { VECTORS = 30000, VECTOR_BYTES = 384, REPEATS = 200 };

static void report(const char *what, gint64 *since, int times) {
    gint64 now = g_get_monotonic_time();
    g_print("%-24s %9.3f ms\n", what, (double)(now - *since) / 1000 / times);
    *since = now;
}

int main(int argc, char **argv) {
    g_autoptr(Scratch) folder = scratch_new();
    StoreOptions options = {.state_dir = folder, .url = argc > 1 ? argv[1] : NULL};
    g_autoptr(GHashTable) vectors = vectors_table_new();
    for (int i = 0; i < VECTORS; i++)
        g_hash_table_insert(vectors, g_strdup_printf("%032x", g_random_int() / VECTORS * VECTORS + i),
                            g_bytes_new_take(g_malloc0(VECTOR_BYTES), VECTOR_BYTES));
    guint count = 0;
    g_autofree const char **hashes = (const char **)g_hash_table_get_keys_as_array(vectors, &count);

    gint64 clock = g_get_monotonic_time();
    store_close(test_store_open(&options));
    report("create", &clock, 1);
    for (int i = 0; i < REPEATS; i++)
        store_close(test_store_open(&options));
    report("open and close", &clock, REPEATS);

    g_autoptr(Store) store = test_store_open(&options);
    ASSERT_OK(vectors_put(store, &(BackendKey){.definition = "all"}, "model", vectors, &error));
    report("put 30,000 vectors", &clock, 1);
    g_autoptr(GHashTable) found = vectors_get(store, "model", hashes, count, NULL);
    report("get 30,000 vectors", &clock, 1);
    g_assert_cmpuint(g_hash_table_size(found), ==, VECTORS);

    g_autofree char *backup = g_build_filename(folder, "backup", NULL);
    ASSERT_OK(store_backup(store, backup, &error));
    report("backup", &clock, 1);
    ASSERT_OK(store_restore(&options, backup, &(RestoreReport){0}, &error));
    report("restore", &clock, 1);

    g_autofree char *secret = token_create(store, HOLDER_USER, "ana", 0, NULL, NULL);
    g_autoptr(TokenCache) cache = token_cache_new(store, NULL);
    clock = g_get_monotonic_time();
    for (int i = 0; i < REPEATS; i++)
        stored_token_free(token_cache_verify(cache, secret));
    report("check a token", &clock, REPEATS);
    return 0;
}
