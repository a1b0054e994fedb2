#include "store/rotation.h"

#include "base/json/writer.h"
#include "base/sync.h"
#include "store/private.h"
#include "store/tables/audit_log.h"
#include "store/watch.h"

enum { TURN_SECONDS = 60, MAX_KEYS = 3 };

/* Every sealed column. A context is the one that its table's file gives store_seal, as an SQL expression. */
static const struct {
    const char *table, *column;
    const char *keys[MAX_KEYS + 1];
    const char *context;
} sealed_columns[] = {
    {"registrations",
     "entry",
     {"number"},
     "'registration\n' || tier || '\n' || expand_variables || allow_private || '\n' || id || '\n' || owner"},
    {"credentials",
     "sealed",
     {"definition", "user_id", "kind"},
     "'credential\n' || definition || '\n' || kind || '\n' || user_id"},
    {"listing_statuses",
     "sealed_error",
     {"definition", "user_id"},
     "'backend error\n' || definition || CASE WHEN user_id = '' THEN '' ELSE '\n' || user_id END"},
    {"listing_statuses", "stderr_tail", {"definition", "user_id"}, "'stderr tail'"},
    {"parcels", "sealed", {"kind", "name"}, "'parcels\n' || kind || '\n' || name"},
    {"settings", "sealed", {"name"}, "'setting\n' || name"},
};

typedef struct {
    Sql *sql;
    const StoreKey *from, *to;
    RotationReport *report;
} Resealing;

void rotation_report_clear(RotationReport *self) {
    g_clear_pointer(&self->retired, g_free);
}

/* `values` are the row's keys, with room for one more. */
static void reseal_row(const Resealing *self, const char *select, const char *update, SqlValue *values,
                       size_t keys) {
    g_autoptr(GBytes) resealed = NULL;
    {
        g_autoptr(SqlRows) row = sql_query_values(self->sql, select, values, keys);
        if (!sql_next(row))
            return;
        size_t size = 0;
        const void *sealed = sql_blob(row, 1, &size);
        resealed = key_reseal(self->from, self->to, sql_text(row, 0), sealed, size);
    }
    *(resealed ? &self->report->resealed : &self->report->damaged) += 1;
    if (!resealed)
        return;
    values[keys] = sql_bytes(resealed);
    sql_exec_values(self->sql, update, values, keys + 1);
}

/* The keys come first and each value by itself, since kept results may be too large to hold at once. */
static void reseal_column(const Resealing *self, size_t index) {
    const char *table = sealed_columns[index].table;
    const char *column = sealed_columns[index].column;
    char **keys = (char **)sealed_columns[index].keys;
    size_t count = g_strv_length(keys);
    g_autofree char *key_list = g_strjoinv(", ", keys);
    g_autofree char *list =
        g_strdup_printf("SELECT %s FROM %s WHERE %s IS NOT NULL", key_list, table, column);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1 << 14);
    {
        g_autoptr(SqlRows) rows = sql_query(self->sql, list);
        while (sql_next(rows))
            for (size_t i = 0; i <= count; i++) {
                SqlValue value = i < count ? sql_value(rows, (int)i) : SQL_NULL;
                value.data = value.data ? g_string_chunk_insert(texts, value.data) : NULL;
                g_array_append_val(found, value);
            }
    }
    g_autoptr(GString) where = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(where, "%s %s = ?%zu", i ? " AND" : "WHERE", keys[i], i + 1);
    g_autofree char *select =
        g_strdup_printf("SELECT %s, %s FROM %s %s", sealed_columns[index].context, column, table, where->str);
    g_autofree char *update =
        g_strdup_printf("UPDATE %s SET %s = ?%zu %s", table, column, count + 1, where->str);
    for (guint i = 0; i < found->len; i += count + 1)
        reseal_row(self, select, update, &g_array_index(found, SqlValue, i), count);
}

void rotation_reseal(Sql *sql, const StoreKey *from, const StoreKey *to, RotationReport *report) {
    sql_set_timeout(sql, SQL_BULK_TIMEOUT_MS);
    for (size_t i = 0; i < G_N_ELEMENTS(sealed_columns); i++)
        reseal_column(&(Resealing){sql, from, to, report}, i);
    sql_exec(sql, "UPDATE store_header SET key_check = ?1", SQL_TEXT(to->check));
}

static bool prepare(Store *store, const char *path, StoreKey *next, GError **error) {
    if (!key_load_or_create(next, path, error))
        return false;
    g_autofree char *retired = key_retired_path(store->key_file, next->check);
    if (!g_str_equal(next->check, store_key(store)->check) && !g_file_test(retired, G_FILE_TEST_EXISTS))
        return true;
    g_set_error(
        error, STORE_ERROR, STORE_ERROR_KEY,
        "%s holds a key that this store has had already. Finish the last rotation first: see that %s holds "
        "the store's key, and delete the other file",
        path, store->key_file);
    return false;
}

char *store_prepare_key(Store *store, GError **error) {
    g_autofree char *path = key_next_path(store->key_file);
    g_auto(StoreKey) next = {0};
    return prepare(store, path, &next, error) ? g_steal_pointer(&path) : NULL;
}

static void record_rotation(Sql *sql, const StoreKey *from, const StoreKey *to,
                            const RotationReport *report) {
    g_autoptr(GString) details = g_string_new("{");
    write_cut(details, "from", from->check, KEY_ID_CHARS);
    write_cut(details, "to", to->check, KEY_ID_CHARS);
    write_int(details, "resealed", report->resealed);
    write_object_end(details);
    audit_log_add(sql, &(AuditRecord){.action = "key.rotate", .details = details->str});
}

bool store_rotate_key(Store *store, RotationReport *report, GError **error) {
    *report = (RotationReport){0};
    g_autofree char *path = key_next_path(store->key_file);
    g_auto(StoreKey) next = {0};
    g_autoptr(StoreLock) turn = store_lock(store, "key rotation", deadline_in(TURN_SECONDS), error);
    if (!turn)
        return false;
    g_autoptr(Sql) sql = store_write(store); /* which takes up a rotation that was just ahead of this one */
    const StoreKey *old = store_key(store);
    GError *cause = NULL;
    if (sql_ok(sql) && !prepare(store, path, &next, &cause))
        sql_adopt_error(sql, cause);
    rotation_reseal(sql, old, &next, report);
    record_rotation(sql, old, &next, report);
    sql_notify(sql, STORE_TOPIC_KEY);
    if (!sql_finish(sql, error) || !store_take_key(store, next.check, error))
        return false;
    report->retired = key_retired_path(store->key_file, old->check);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        g_clear_pointer(&report->retired, g_free);
    return true;
}
