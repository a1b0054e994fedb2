/* What each table keeps, and what removal leaves. */
#include "store/tables/credentials.h"
#include "store/tables/ephemeral.h"
#include "store/tables/listings.h"
#include "store/tables/token_cache.h"
#include "store/tables/users.h"
#include "store/tables/vectors.h"
#include "support/settings.h"
#include "support/store_rows.h"

static void test_registrations(TestStore *t) {
    Registration full = {
        0, REGISTRATION_CHANNEL, "c'1", "db", SAMPLE_ENTRY, "/from", "/project", true, false, "d", 0};
    ASSERT_OK(registration_add(t->store, &full, NULL, &error));
    Registration clash = full;
    ASSERT_FAILS(registration_add(t->store, &clash, NULL, &error), STORE_ERROR_EXISTS);
    clash.owner = NULL;
    ASSERT_FAILS(registration_add(t->store, &clash, NULL, &error), STORE_ERROR_INVALID);
    BackendKey second = rows_register(t->store, NULL, "db", NULL);

    g_autoptr(GPtrArray) list = registrations_list(t->store, NULL);
    g_assert_cmpuint(list->len, ==, 2);
    const Registration *read = list->pdata[0];
    g_assert_true(read->number == full.number && read->tier == REGISTRATION_CHANNEL);
    g_assert_true(read->expand_variables && !read->allow_private && read->created_at > 0);
    g_autofree char *texts = g_strjoin("|", read->owner, read->id, read->folder, read->project,
                                       read->definition, read->entry, NULL);
    g_assert_cmpstr(texts, ==, "c'1|db|/from|/project|d|" SAMPLE_ENTRY);
    read = list->pdata[1];
    g_assert_true(!read->owner && !read->project && !read->folder && !read->definition);

    ASSERT_OK(registration_remove(t->store, second.registration, NULL, &error));
    ASSERT_FAILS(registration_remove(t->store, second.registration, NULL, &error), STORE_ERROR_NOT_FOUND);
    g_assert_cmpint(rows_register(t->store, NULL, "db", NULL).registration, >, second.registration);

    test_store_exec(t->store, "UPDATE registrations SET allow_private = 1 WHERE tier = 'channel'");
    g_autoptr(GPtrArray) edited = registrations_list(t->store, NULL);
    g_assert_cmpstr(((Registration *)edited->pdata[0])->entry, ==, "{}");
    g_assert_cmpstr(((Registration *)edited->pdata[1])->entry, ==, SAMPLE_ENTRY);
}

static void test_removal(TestStore *t) {
    test_store_exec(t->store, "CREATE TABLE extras (definition TEXT)");
    test_store_exec(t->store, "INSERT INTO extras VALUES ('a'), ('b')");
    BackendKey a = rows_register(t->store, NULL, "a", "a");
    BackendKey twin = rows_register(t->store, NULL, "twin", "a");
    BackendKey a_elsewhere = {"a-with-other-variables", NULL, a.registration};
    BackendKey b = rows_register(t->store, NULL, "b", "b");
    BackendKey b_from_file = {"b", NULL, 0};
    ASSERT_OK(rows_ingest(t->store, &a, &error) && rows_ingest(t->store, &a_elsewhere, &error) &&
              rows_ingest(t->store, &b_from_file, &error));

    ASSERT_OK(registration_remove(t->store, a.registration, NULL, &error));
    rows_assert_ingested(t->store, &twin);
    g_assert_cmpint(test_store_count(t->store, "listings"), ==, 2);
    ASSERT_FAILS(rows_ingest(t->store, &a_elsewhere, &error), STORE_ERROR_NOT_FOUND);

    ASSERT_OK(registration_remove(t->store, twin.registration, NULL, &error));
    ASSERT_OK(registration_remove(t->store, b.registration, NULL, &error));
    rows_assert_ingested(t->store, &b_from_file);
    rows_assert_no_orphan(t->store);
    g_assert_cmpint(test_store_count(t->store, "claims"), ==, 1);
    g_assert_cmpint(test_store_count(t->store, "vectors"), ==, 2);
    g_assert_cmpint(test_store_count(t->store, "extras"), ==, 1);
}

static void test_removal_from_user_tier(TestStore *t) {
    BackendKey ana = rows_register(t->store, "ana", "db", "same");
    BackendKey bo = rows_register(t->store, "bo", "db", "same");
    ASSERT_OK(rows_ingest(t->store, &ana, &error) && rows_ingest(t->store, &bo, &error));
    ASSERT_OK(registration_remove(t->store, ana.registration, NULL, &error));
    rows_assert_ingested(t->store, &bo);
    g_assert_cmpint(test_store_count(t->store, "credentials"), ==, 1);
    g_assert_cmpint(test_store_count(t->store, "listings WHERE definition = 'same' AND user_id <> ''"), ==,
                    1);
    g_assert_cmpint(test_store_count(t->store, "listings WHERE definition = 'same' AND user_id = 'bo'"), ==,
                    1);
}

static void test_user_removal(TestStore *t) {
    test_store_exec(t->store, "CREATE TABLE extras (user_id TEXT)");
    test_store_exec(t->store, "INSERT INTO extras VALUES ('bo'), ('')");
    BackendKey bo = {"org", "bo", 0};
    ASSERT_OK(rows_ingest(t->store, &bo, &error));
    g_free(token_create(t->store, HOLDER_SERVICE, "ana", 0, NULL, NULL));
    test_store_exec(t->store, "UPDATE claims SET used_at = 0");
    test_store_exec(t->store, "UPDATE settings SET plain = '0'");
    g_autofree char *before = rows_dump_store(t->store);

    BackendKey own = rows_register(t->store, "ana", "db", "own");
    BackendKey org = {"org", "ana", 0};
    ASSERT_OK(rows_ingest(t->store, &own, &error) && rows_ingest(t->store, &org, &error));
    g_free(token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL));
    test_store_exec(t->store, "INSERT INTO extras VALUES ('ana')");

    gint64 rows = 0;
    ASSERT_FAILS(user_remove(t->store, "", &rows, &error), STORE_ERROR_INVALID);
    ASSERT_OK(user_remove(t->store, "stranger", &rows, &error));
    g_assert_cmpint(rows, ==, 0);
    ASSERT_OK(user_remove(t->store, "ana", &rows, &error));
    g_assert_cmpint(rows, ==, 13);
    ASSERT_FAILS(credential_replace(t->store, &org, "oauth", "refreshed", &error), STORE_ERROR_NOT_FOUND);
    g_assert_cmpint(test_store_count(t->store, "revocations WHERE token_id NOT LIKE 'user:%'"), ==, 1);

    test_store_exec(t->store, "DELETE FROM revocations");
    test_store_exec(t->store, "UPDATE claims SET used_at = 0");
    test_store_exec(t->store, "UPDATE settings SET plain = '0'");
    g_autofree char *after = rows_dump_store(t->store);
    g_assert_cmpstr(after, ==, before);
}

static void test_pruning(TestStore *t) {
    BackendKey used = {"used", NULL, 0};
    BackendKey abandoned = {"abandoned", NULL, 0};
    BackendKey registered = rows_register(t->store, NULL, "db", "registered");
    ASSERT_OK(rows_ingest(t->store, &used, &error) && rows_ingest(t->store, &abandoned, &error) &&
              rows_ingest(t->store, &registered, &error));
    gint64 expiry = g_get_real_time() + LISTINGS_KEPT_FOR;
    ASSERT_OK(listings_keep(t->store, NULL, 0, expiry - G_TIME_SPAN_DAY, &error));
    g_assert_cmpint(test_store_count(t->store, "listings"), ==, 3);

    ASSERT_OK(listings_keep(t->store, &used, 1, expiry + G_TIME_SPAN_DAY, &error));
    rows_assert_ingested(t->store, &used);
    rows_assert_no_orphan(t->store);
    g_assert_cmpint(test_store_count(t->store, "listings"), ==, 1);
    g_assert_cmpint(test_store_count(t->store, "credentials"), ==, 2);
    g_assert_cmpint(test_store_count(t->store, "credentials WHERE definition = 'registered'"), ==, 1);
}

static void test_replaced_model(TestStore *t) {
    BackendKey key = {"used", NULL, 0};
    g_autoptr(GHashTable) vectors = vectors_table_new();
    g_hash_table_insert(vectors, g_strdup("hash"), g_bytes_new("v", 1));
    ASSERT_OK(setting_put(t->store, "another setting", "no number", &error));
    for (const char *const *model = (const char *const[]){"old/a", "old/b", "older/a", NULL}; *model; model++)
        ASSERT_OK(vectors_put(t->store, &key, *model, vectors, &error));
    gint64 expiry = g_get_real_time() + REPLACED_MODEL_KEPT_FOR;
    ASSERT_OK(listings_keep(t->store, &key, 1, expiry - G_TIME_SPAN_DAY, &error));
    g_assert_cmpint(test_store_count(t->store, "vectors"), ==, 3);
    ASSERT_OK(listings_keep(t->store, &key, 1, expiry + G_TIME_SPAN_DAY, &error));
    g_assert_cmpint(test_store_count(t->store, "vectors"), ==, 1);
    g_assert_cmpint(test_store_count(t->store, "listing_vectors WHERE model = 'older/a'"), ==, 1);
}

static void test_added_vectors(TestStore *t) {
    BackendKey key = {"used", NULL, 0};
    g_autoptr(GHashTable) vectors = vectors_table_new();
    for (const char *const *hash = (const char *const[]){"old", "new", NULL}; *hash; hash++) {
        g_hash_table_remove_all(vectors);
        g_hash_table_insert(vectors, g_strdup(*hash), g_bytes_new("v", 1));
        ASSERT_OK(vectors_add(t->store, &key, "m", vectors, &error));
    }
    g_assert_cmpint(test_store_count(t->store, "vectors"), ==, 2);
    ASSERT_OK(vectors_put(t->store, &key, "m", vectors, &error));
    g_assert_cmpint(test_store_count(t->store, "vectors"), ==, 1);
}

static void test_full_ephemeral(TestStore *t) {
    g_autofree char *text = g_strnfill(1000, 'x');
    EphemeralOptions expiry = {.kind = "page", .seconds = 600, .max_bytes = 2500};
    EphemeralEntry entries[] = {{"a", text}, {"b", text}, {"c", text}};
    ASSERT_OK(
        ephemeral_put(t->store, &(EphemeralOptions){.kind = "other", .seconds = 600}, entries, 3, &error));
    ASSERT_OK(ephemeral_put(t->store, &expiry, entries, 1, &error));
    ASSERT_FAILS(ephemeral_put(t->store, &expiry, entries + 1, 2, &error), STORE_ERROR_INVALID);
    g_assert_cmpint(test_store_count(t->store, "parcels WHERE kind = 'page'"), ==, 1);
    test_store_exec(t->store, "UPDATE parcels SET expires_at = 0");
    ASSERT_OK(ephemeral_put(t->store, &expiry, entries + 1, 2, &error));

    EphemeralOptions share = {.kind = "shared", .seconds = 600, .owner.user = "ana", .max_user_bytes = 1500};
    ASSERT_OK(ephemeral_put(t->store, &share, entries, 1, &error));
    ASSERT_FAILS(ephemeral_put(t->store, &share, entries + 1, 1, &error), STORE_ERROR_INVALID);
    share.owner.user = "bo";
    ASSERT_OK(ephemeral_put(t->store, &share, entries + 1, 1, &error));
}

/* Listings take random subsets of the hashes; the store must hold exactly their union. */
static void test_vectors_follow_listings(TestStore *t) {
    enum { LISTINGS = 3, HASHES = 150 };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(GPtrArray) hashes = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < HASHES; i++)
        g_ptr_array_add(hashes, g_strdup_printf("h%d", i));
    bool uses[LISTINGS][HASHES] = {0};
    for (int round = 0; round < 9; round++) {
        int listing = g_rand_int_range(random, 0, LISTINGS);
        double share = g_rand_double(random);
        g_autoptr(GHashTable) vectors = vectors_table_new();
        for (int i = 0; i < HASHES; i++) {
            uses[listing][i] = g_rand_double(random) < share;
            if (uses[listing][i])
                g_hash_table_insert(vectors, g_strdup(hashes->pdata[i]), g_bytes_new(&i, sizeof i));
        }
        ASSERT_OK(
            vectors_put(t->store, &(BackendKey){.definition = hashes->pdata[listing]}, "m", vectors, &error));
        g_autoptr(GHashTable) found = vectors_get(t->store, "m", (const char **)hashes->pdata, HASHES, NULL);
        for (int i = 0; i < HASHES; i++) {
            GBytes *vector = g_hash_table_lookup(found, hashes->pdata[i]);
            g_assert_cmpint(vector != NULL, ==, uses[0][i] || uses[1][i] || uses[2][i]);
            if (vector)
                g_assert_cmpmem(g_bytes_get_data(vector, NULL), g_bytes_get_size(vector), &i, sizeof i);
        }
    }
    g_autoptr(GHashTable) other_model =
        vectors_get(t->store, "n", (const char **)hashes->pdata, HASHES, NULL);
    g_assert_cmpuint(g_hash_table_size(other_model), ==, 0);
}

static void test_no_secret_on_disk(TestStore *t) {
    BackendKey ana = rows_register(t->store, "ana", "db", "d");
    ASSERT_OK(rows_ingest(t->store, &ana, &error));
    ASSERT_OK(setting_put_sealed(t->store, "name", "hunter2", &error));
    g_autofree char *token = token_create(t->store, HOLDER_USER, "ana", 0, NULL, NULL);
    g_autofree char *path = g_strdup(store_location(t->store));
    g_clear_pointer(&t->store, store_close);
    g_autofree char *bytes = NULL;
    size_t size = 0;
    ASSERT_OK(g_file_get_contents(path, &bytes, &size, &error));
    g_assert_nonnull(memmem(bytes, size, "Use me", 6));
    g_assert_null(memmem(bytes, size, "it exited", 9));
    g_assert_null(memmem(bytes, size, "hunter2", 7));
    g_assert_null(memmem(bytes, size, token, strlen(token)));
}

static void test_credentials(TestStore *t) {
    BackendKey ana = {"d", "ana", 0};
    BackendKey bo = {"d", "bo", 0};
    ASSERT_OK(credential_put(t->store, &ana, "oauth", "first", &error));
    ASSERT_OK(credential_replace(t->store, &ana, "oauth", "rotated", &error));
    g_autofree char *text = NULL;
    ASSERT_OK(credential_get(t->store, &bo, "oauth", &text, &error));
    g_assert_null(text);
    ASSERT_OK(credential_get(t->store, &ana, "oauth", &text, &error));
    g_assert_cmpstr(text, ==, "rotated");

    test_store_exec(t->store, "UPDATE credentials SET user_id = 'bo'");
    char *moved = NULL;
    ASSERT_FAILS(credential_get(t->store, &bo, "oauth", &moved, &error), STORE_ERROR_CORRUPT);
    ASSERT_OK(credential_remove(t->store, &bo, "other", &error));
    g_assert_cmpint(test_store_count(t->store, "credentials"), ==, 1);
    ASSERT_OK(credential_remove(t->store, &bo, NULL, &error));
    g_assert_cmpint(test_store_count(t->store, "credentials"), ==, 0);
}

static void test_settings(TestStore *t) {
    ASSERT_OK(setting_put(t->store, "name", "plain", &error));
    ASSERT_OK(setting_put_sealed(t->store, "name", "hunter2", &error));
    g_autofree char *value = NULL;
    ASSERT_OK(setting_get(t->store, "name", &value, &error));
    g_assert_cmpstr(value, ==, "hunter2");
    char *absent = "";
    ASSERT_OK(setting_remove(t->store, "name", &error) && setting_get(t->store, "name", &absent, &error));
    g_assert_null(absent);

    g_autoptr(Store) other = test_store_open(&t->options);
    guint8 secrets[3][STORE_SECRET_SIZE];
    store_secret(t->store, "run", 0, secrets[0]);
    store_secret(other, "run", 0, secrets[1]);
    store_secret(other, "link", 0, secrets[2]);
    g_assert_cmpint(memcmp(secrets[0], secrets[1], STORE_SECRET_SIZE), ==, 0);
    g_assert_cmpint(memcmp(secrets[0], secrets[2], STORE_SECRET_SIZE), !=, 0);
}

static void test_tokens(TestStore *t) {
    g_autoptr(Store) replica = test_store_open(&t->options);
    g_autoptr(TokenCache) cache = token_cache_new(replica, NULL);
    ASSERT_FAILS(token_create(t->store, HOLDER_USER, "", 0, NULL, &error), STORE_ERROR_INVALID);
    g_assert_false(token_cache_ever_created(cache));

    g_autofree char *id = NULL;
    g_autofree char *secret =
        token_create(t->store, HOLDER_SERVICE, "bot", g_get_real_time() + G_TIME_SPAN_DAY, &id, NULL);
    g_autofree char *expired = token_create(t->store, HOLDER_USER, "ana", 1, NULL, NULL);
    g_assert_true(token_cache_ever_created(cache));
    g_autoptr(StoredToken) token = token_cache_verify(cache, secret);
    g_assert_true(token && token->kind == HOLDER_SERVICE && g_str_equal(token->name, "bot"));
    g_autoptr(StoredToken) by_id = token_cache_find(cache, id);
    g_assert_nonnull(by_id);
    g_assert_null(token_cache_verify(cache, expired));
    g_assert_null(token_cache_verify(cache, token->hash));

    ASSERT_FAILS(token_revoke(t->store, "unknown", &error), STORE_ERROR_NOT_FOUND);
    ASSERT_OK(token_revoke(t->store, id, &error));
    g_assert_null(token_cache_verify(cache, secret));
    ASSERT_OK(token_revoke(t->store, id, &error));
    g_autoptr(GPtrArray) list = tokens_list(t->store, NULL);
    g_assert_cmpuint(list->len, ==, 2);
    g_assert_cmpint(((StoredToken *)list->pdata[0])->revoked_at, >, 0);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    test_store_add("/registrations", test_registrations);
    test_store_add("/removal/keeps-what-others-need", test_removal);
    test_store_add("/removal/user-tier", test_removal_from_user_tier);
    test_store_add("/removal/user", test_user_removal);
    test_store_add("/pruning", test_pruning);
    test_store_add("/replaced-model", test_replaced_model);
    test_store_add("/added-vectors", test_added_vectors);
    test_store_add("/full-shelf", test_full_ephemeral);
    test_store_add("/vectors-follow-listings", test_vectors_follow_listings);
    test_store_add_sqlite("/no-secret-on-disk", test_no_secret_on_disk);
    test_store_add("/credentials", test_credentials);
    test_store_add("/settings", test_settings);
    test_store_add("/tokens", test_tokens);
    return test_store_run();
}
