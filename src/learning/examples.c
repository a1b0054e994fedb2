#include "learning/examples.h"

#define COLUMNS "at, tool_id, rejected, companions, previous_id, " QUERY_SAMPLE_COLUMNS
enum { OWN_COLUMNS = 6, ROW_WIDTH = OWN_COLUMNS + QUERY_SAMPLE_COLUMN_COUNT + 1 };
#define OF_TENANT " WHERE user_id = ?1 AND project IN ('', ?2)"

void example_free(Example *self) {
    query_sample_clear(&self->sample);
    g_free(self->tool_id);
    g_free(self->previous_id);
    g_strfreev(self->rejected);
    g_strfreev(self->companions);
    g_free(self);
}

static void cut_oldest(Sql *sql, const char *project, const char *tenant) {
    if (sql_query_int(sql, "SELECT COUNT(*) FROM learning_examples" OF_TENANT, SQL_TEXT(tenant),
                      SQL_TEXT(project)) > MAX_EXAMPLES)
        sql_exec(sql,
                 "DELETE FROM learning_examples" OF_TENANT
                 " AND id <= (SELECT id FROM learning_examples" OF_TENANT
                 " ORDER BY id DESC LIMIT 1 OFFSET ?3)",
                 SQL_TEXT(tenant), SQL_TEXT(project), SQL_INT(MAX_EXAMPLES - EXAMPLES_CUT));
}

void examples_add(Sql *sql, const char *project, const char *tenant, const GPtrArray *examples) {
    if (!examples->len)
        return;
    g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func(g_free);
    g_autofree SqlValue *values = g_new(SqlValue, (size_t)examples->len * ROW_WIDTH);
    for (size_t i = 0; i < examples->len; i++) {
        const Example *example = examples->pdata[i];
        SqlValue *row = values + i * ROW_WIDTH;
        row[0] = SQL_TEXT(tenant);
        row[1] = SQL_INT(example->at);
        row[2] = SQL_TEXT(example->tool_id);
        row[3] = ids_value(example->rejected, scratch);
        row[4] = ids_value(example->companions, scratch);
        row[5] = SQL_TEXT(example->previous_id);
        query_sample_values(&example->sample, scratch, row + OWN_COLUMNS);
        row[ROW_WIDTH - 1] = SQL_TEXT(project);
    }
    sql_insert_rows(sql, "INSERT INTO learning_examples (user_id, " COLUMNS ", project)", "", values,
                    examples->len, ROW_WIDTH);
    cut_oldest(sql, project, tenant);
    sql_exec(sql, "DELETE FROM learning_extents" OF_TENANT, SQL_TEXT(tenant), SQL_TEXT(project));
    sql_exec(sql,
             "INSERT INTO learning_extents SELECT project, user_id, MIN(id), MAX(id), COUNT(*)"
             " FROM learning_examples" OF_TENANT " GROUP BY project, user_id",
             SQL_TEXT(tenant), SQL_TEXT(project));
    sql_notify(sql, LEARNING_TOPIC);
}

GPtrArray *examples_read(Store *store, const char *tenant, gint64 first_id, gint64 last_id, GError **error) {
    g_autoptr(GPtrArray) examples = g_ptr_array_new_with_free_func((GDestroyNotify)example_free);
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows = sql_query(
        sql,
        "SELECT id, " COLUMNS " FROM learning_examples" OF_TENANT " AND id BETWEEN ?3 AND ?4 ORDER BY id",
        SQL_TEXT(tenant), SQL_TEXT(store_project(store)), SQL_INT(first_id), SQL_INT(last_id));
    while (sql_next(rows)) {
        Example *example = g_new(Example, 1);
        *example = (Example){.id = sql_int(rows, 0),
                             .at = sql_int(rows, 1),
                             .tool_id = g_strdup(sql_text(rows, 2)),
                             .rejected = ids_read(rows, 3),
                             .companions = ids_read(rows, 4),
                             .previous_id = g_strdup(sql_text(rows, 5)),
                             .sample = query_sample_read(rows, OWN_COLUMNS)};
        g_ptr_array_add(examples, example);
    }
    return sql_finish(sql, error) ? g_steal_pointer(&examples) : NULL;
}

static bool store_vectors(Store *store, const GPtrArray *examples, GError **error) {
    g_autoptr(Sql) sql = store_write(store);
    for (guint i = 0; i < examples->len; i++) {
        const Example *example = examples->pdata[i];
        Vector vector = example->sample.vector;
        sql_exec(sql, "UPDATE learning_examples SET encoder = ?2, vector = ?3, step_size = ?4 WHERE id = ?1",
                 SQL_INT(example->id), SQL_TEXT(example->sample.encoder),
                 SQL_BLOB(vector.values, vector.width), SQL_REAL(vector.step));
    }
    return sql_finish(sql, error);
}

bool examples_reembed(Store *store, const ModelSet *models, const GPtrArray *examples,
                      const atomic_bool *stop, GError **error) {
    const char *encoder = network_fingerprint(models->retrieval);
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    for (guint i = 0; i < examples->len && !(stop && atomic_load(stop)); i++) {
        QuerySample *sample = &((Example *)examples->pdata[i])->sample;
        if (!sample->text || g_strcmp0(sample->encoder, encoder) == 0)
            continue;
        /* One at a time, so that a search never waits behind a batch. */
        g_autoptr(Phrase) phrase = phrase_new(sample->text, sample->is_step);
        if (!phrases_read(models, &phrase, 1, error))
            return false;
        query_sample_set_vector(sample, encoder, phrase->vector);
        g_ptr_array_add(changed, examples->pdata[i]);
    }
    return !changed->len || store_vectors(store, changed, error);
}
