#include "learning/events.h"

#include "learning/labels.h"

#define COLUMNS                                                                      \
    "at, settled, kind, clarified, tools, excluded, taught, project, alternatives, " \
    "prerequisites, " QUERY_SAMPLE_COLUMNS
enum { OWN_COLUMNS = 12, ROW_WIDTH = OWN_COLUMNS + QUERY_SAMPLE_COLUMN_COUNT };
enum { CONVERSATIONS_A_TURN = 64 }; /* other writers wait meanwhile */

void learning_event_free(LearningEvent *self) {
    g_free(self->project);
    g_free(self->tenant);
    g_strfreev(self->tools);
    g_strfreev(self->alternatives);
    g_strfreev(self->prerequisites);
    g_strfreev(self->excluded);
    query_sample_clear(&self->sample);
    g_free(self);
}

void learning_events_add(Store *store, Sql *sql, const GPtrArray *events) {
    if (!events->len)
        return;
    bool has_tokens = store_has_had_tokens(store, sql);
    g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func(g_free);
    g_autofree SqlValue *values = g_new(SqlValue, (size_t)events->len * ROW_WIDTH);
    for (size_t i = 0; i < events->len; i++) {
        const LearningEvent *event = events->pdata[i];
        SqlValue *row = values + i * ROW_WIDTH;
        row[0] = SQL_TEXT(event->tenant);
        row[1] = SQL_TEXT(event->conversation);
        row[2] = SQL_INT(event->at);
        row[3] = SQL_INT(false);
        row[4] = SQL_INT(event->kind);
        row[5] = SQL_INT(event->clarified);
        row[6] = ids_value(event->tools, scratch);
        row[7] = ids_value(event->excluded, scratch);
        row[8] = SQL_INT(false);
        row[9] = SQL_TEXT(store_project(store));
        row[10] = ids_value(event->alternatives, scratch);
        row[11] = ids_value(event->prerequisites, scratch);
        QuerySample sample = event->sample;
        if (event->keep_text == UNSTATED ? has_tokens || *event->tenant : event->keep_text == STATED_NO)
            sample.text = NULL;
        query_sample_values(&sample, scratch, row + OWN_COLUMNS);
    }
    sql_insert_rows(sql, "INSERT INTO learning_acts (user_id, conversation, " COLUMNS ")", "", values,
                    events->len, ROW_WIDTH);
}

gint64 learning_events_due(Sql *sql) {
    gint64 unsettled = sql_query_int(sql, "SELECT MIN(at) FROM learning_acts WHERE settled = 0");
    gint64 oldest = sql_query_int(sql, "SELECT MIN(at) FROM learning_acts WHERE settled = 1");
    return unsettled || !oldest ? unsettled : oldest + LABEL_WINDOW;
}

static GPtrArray *read_conversation(Sql *sql, const char *conversation, gint64 until) {
    GPtrArray *events = g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT id, user_id, " COLUMNS
                  " FROM learning_acts WHERE conversation = ?1 AND at <= ?2 ORDER BY at, id",
                  SQL_TEXT(conversation), SQL_INT(until));
    while (sql_next(rows)) {
        LearningEvent *event = g_new(LearningEvent, 1);
        *event = (LearningEvent){.id = sql_int(rows, 0),
                                 .tenant = g_strdup(sql_text(rows, 1)),
                                 .at = sql_int(rows, 2),
                                 .settled = sql_int(rows, 3) != 0,
                                 .kind = (LearningEventKind)sql_int(rows, 4),
                                 .clarified = sql_int(rows, 5) != 0,
                                 .tools = ids_read(rows, 6),
                                 .excluded = ids_read(rows, 7),
                                 .taught = sql_int(rows, 8) != 0,
                                 .project = g_strdup(sql_text(rows, 9)),
                                 .alternatives = ids_read(rows, 10),
                                 .prerequisites = ids_read(rows, 11),
                                 .sample = query_sample_read(rows, OWN_COLUMNS)};
        g_ptr_array_add(events, event);
    }
    return events;
}

static void settle_conversation(Sql *sql, const char *conversation, gint64 until) {
    g_autoptr(GPtrArray) events = read_conversation(sql, conversation, until);
    if (!events->len)
        return;
    g_auto(Labels) labels = labels_draw(events, until);
    const LearningEvent *first = events->pdata[0];
    examples_add(sql, first->project, first->tenant, labels.examples);
    for (guint i = 0; i < labels.teachers->len; i++)
        sql_exec(sql, "UPDATE learning_acts SET taught = 1 WHERE id = ?1",
                 SQL_INT(((const LearningEvent *)labels.teachers->pdata[i])->id));
    if (labels.spent) {
        const LearningEvent *last = events->pdata[labels.spent - 1];
        sql_exec(sql,
                 "DELETE FROM learning_acts WHERE conversation = ?1 AND at <= ?2 AND (at < ?2 OR id <= ?3)",
                 SQL_TEXT(conversation), SQL_INT(last->at), SQL_INT(last->id));
    }
    sql_exec(sql, "UPDATE learning_acts SET settled = 1 WHERE conversation = ?1 AND at <= ?2 AND settled = 0",
             SQL_TEXT(conversation), SQL_INT(until));
}

static GPtrArray *due_conversations(Sql *sql, gint64 until) {
    GPtrArray *conversations = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT conversation FROM learning_acts"
                  " WHERE (settled = 0 AND at <= ?1) OR (settled = 1 AND at <= ?2)"
                  " GROUP BY conversation ORDER BY MIN(at) LIMIT ?3",
                  SQL_INT(until), SQL_INT(until - LABEL_WINDOW), SQL_INT(CONVERSATIONS_A_TURN));
    while (sql_next(rows))
        g_ptr_array_add(conversations, g_strdup(sql_text(rows, 0)));
    return conversations;
}

void learning_events_settle(Sql *sql, gint64 until) {
    g_autoptr(GPtrArray) conversations = due_conversations(sql, until);
    for (guint i = 0; i < conversations->len; i++)
        settle_conversation(sql, conversations->pdata[i], until);
}
