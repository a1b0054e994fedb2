#include "telemetry/rows.h"

#include "base/json/writer.h"

#define LINK_MICROS ((gint64)LINK_SECONDS * G_USEC_PER_SEC)
#define COMMON "id, at, caller, user_id, channel, preset, token_id, project, kept_until, "

typedef enum {
    SEARCHES = EVENT_SEARCH,
    INVOKES = EVENT_INVOKE,
    ROUTES = EVENT_ROUTE,
    OFFERS,
    TABLES
} TableId;

static const struct {
    const char *name, *columns;
    size_t width;
} tables[TABLES] = {
    [SEARCHES] =
        {"telemetry_searches",
         COMMON
         "request, outcome, micros, steps, tools, judge, degraded, retry, routed_tokens, "
         "catalog_tokens, retrieval_micros, judge_micros, excluded, caller_groups, widened, is_cut, blocked",
         26},
    [INVOKES] = {"telemetry_invokes", COMMON "tool_id, outcome, micros, server_id", 13},
    [ROUTES] = {"telemetry_routes", COMMON "request, via, micros, reason", 13},
    [OFFERS] = {"telemetry_offers", "search_id, at, caller, user_id, tool_id", 5},
};

/* The rows of one batch. */
typedef struct {
    GArray *values[TABLES]; /* of SqlValue */
    GStringChunk *strings;
    GString *scratch;
    const char *project;
    gint64 retention;
    bool has_tokens;
    gint64 first_id, next_id;
    gint64 earliest_offer;
} Draft;

#define APPEND(draft, table, ...)                                                  \
    g_array_append_vals((draft)->values[table], ((const SqlValue[]){__VA_ARGS__}), \
                        sizeof((SqlValue[]){__VA_ARGS__}) / sizeof(SqlValue))

/* A user is the same caller with any of their tokens. Anyone else is known by the token. */
static const char *caller_hash(Draft *draft, const Event *event) {
    GString *key = g_string_assign(draft->scratch, "{");
    write_string(key, "project", draft->project);
    write_string(key, "user", event->caller.user);
    write_string(key, "channel", event->caller.channel);
    write_string(key, "preset", event->caller.preset);
    write_string(key, "token", event->caller.user ? NULL : event->token_id);
    char hash[HASH_SIZE];
    hash_text(key->str, hash);
    return g_string_chunk_insert_len(draft->strings, hash, HASH_SIZE / 2);
}

static SqlValue json_list(Draft *draft, const char *const *items) {
    GString *json = g_string_assign(draft->scratch, "[");
    for (; items && *items; items++)
        write_string(json, NULL, *items);
    write_array_end(json);
    return SQL_TEXT(g_string_chunk_insert(draft->strings, json->str));
}

static bool keeps_text(const Draft *draft, const Event *event) {
    return event->keep_request == STATED_YES ||
           (event->keep_request == UNSTATED && !draft->has_tokens && !event->caller.user);
}

static void draft_search(Draft *draft, const Event *event, gint64 id, const char *caller) {
    bool keep = keeps_text(draft, event);
    SqlValue steps = keep && event->steps ? json_list(draft, event->steps) : SQL_NULL;
    SqlValue excluded = keep && event->exclude ? json_list(draft, event->exclude) : SQL_NULL;
    SqlValue blocked = event->blocked && *event->blocked ? json_list(draft, event->blocked) : SQL_NULL;
    SqlValue tools = json_list(draft, event->tools);
    APPEND(draft, SEARCHES, SQL_TEXT(keep ? event->request : NULL), SQL_TEXT(event->outcome),
           SQL_INT(event->micros), steps, tools, sql_or_empty(event->label), SQL_INT(event->degraded),
           SQL_INT(event->retry), SQL_INT(event->routed_tokens), SQL_INT(event->catalog_tokens),
           SQL_INT(event->retrieval_micros), SQL_INT(event->judge_micros), excluded,
           SQL_TEXT(keep ? event->caller.groups : NULL), SQL_INT(event->widened), SQL_INT(event->is_cut),
           blocked);
    for (const char *const *tool = event->tools; tool && *tool; tool++) {
        APPEND(draft, OFFERS, SQL_INT(id), SQL_INT(event->at), SQL_TEXT(caller),
               sql_or_empty(event->caller.user), SQL_TEXT(*tool));
        draft->earliest_offer = MIN(draft->earliest_offer, event->at);
    }
}

static void draft_route(Draft *draft, const Event *event) {
    bool keep = keeps_text(draft, event);
    /* An LLM's reason often repeats the request. */
    bool keep_reason = keep || !g_str_equal(event->outcome, "llm");
    APPEND(draft, ROUTES, SQL_TEXT(keep ? event->request : NULL), SQL_TEXT(event->outcome),
           SQL_INT(event->micros), SQL_TEXT(keep_reason ? event->reason : NULL));
}

static void draft_event(Draft *draft, const Event *event) {
    gint64 id = draft->next_id++;
    const char *caller = caller_hash(draft, event);
    APPEND(draft, event->kind, SQL_INT(id), SQL_INT(event->at), SQL_TEXT(caller),
           sql_or_empty(event->caller.user), SQL_TEXT(event->caller.channel), SQL_TEXT(event->caller.preset),
           SQL_TEXT(event->token_id), SQL_TEXT(draft->project), SQL_INT(event->at + draft->retention));
    if (event->kind == EVENT_SEARCH)
        draft_search(draft, event, id, caller);
    else if (event->kind == EVENT_ROUTE)
        draft_route(draft, event);
    else
        APPEND(draft, INVOKES, SQL_TEXT(event->tools ? *event->tools : NULL), SQL_TEXT(event->outcome),
               SQL_INT(event->micros), SQL_TEXT(event->label));
}

/* Writers take turns, so the ids after the highest are free. Following the clock, they are not used again
 * once the rows are gone, and a batch needs no round trip for each. */
static gint64 first_free_id(Sql *sql) {
    gint64 highest = sql_query_int(sql, "SELECT MAX(id) FROM (SELECT MAX(id) AS id FROM telemetry_searches"
                                        " UNION ALL SELECT MAX(id) FROM telemetry_invokes"
                                        " UNION ALL SELECT MAX(id) FROM telemetry_routes) AS highest");
    gint64 now = g_get_real_time();
    return MAX(highest + 1, now);
}

#define LINK                                                                                  \
    "UPDATE telemetry_invokes SET search_id = (SELECT o.search_id FROM telemetry_offers AS o" \
    " WHERE o.caller = telemetry_invokes.caller AND o.tool_id = telemetry_invokes.tool_id"    \
    " AND o.at BETWEEN telemetry_invokes.at - ?1 AND telemetry_invokes.at ORDER BY o.at DESC LIMIT 1)"

static void link_invokes(Sql *sql, const Draft *draft) {
    /* Those that another process wrote before this one wrote their search. The `+ 0` keeps the planner on the
     * index of times. */
    if (draft->values[OFFERS]->len)
        sql_exec(sql, LINK " WHERE at >= ?2 AND id + 0 < ?3", SQL_INT(LINK_MICROS),
                 SQL_INT(draft->earliest_offer), SQL_INT(draft->first_id));
    if (draft->values[INVOKES]->len)
        sql_exec(sql, LINK " WHERE id BETWEEN ?2 AND ?3", SQL_INT(LINK_MICROS), SQL_INT(draft->first_id),
                 SQL_INT(draft->next_id));
}

void rows_add(Store *store, Sql *sql, const QueueBatch *batch, gint64 retention) {
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GString) scratch = g_string_new(NULL);
    Draft draft = {.strings = strings,
                   .scratch = scratch,
                   .project = store_project(store),
                   .retention = retention,
                   .earliest_offer = G_MAXINT64};
    draft.has_tokens = store_has_had_tokens(store, sql);
    draft.first_id = draft.next_id = first_free_id(sql);
    if (!sql_ok(sql))
        return;
    for (TableId t = 0; t < TABLES; t++)
        draft.values[t] = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    for (size_t i = 0; i < batch->count; i++)
        draft_event(&draft, batch->items[i]);
    for (TableId t = 0; t < TABLES; t++) {
        g_string_printf(scratch, "INSERT INTO %s (%s)", tables[t].name, tables[t].columns);
        sql_insert_rows(sql, scratch->str, "", (const SqlValue *)(void *)draft.values[t]->data,
                        draft.values[t]->len / tables[t].width, tables[t].width);
    }
    link_invokes(sql, &draft);
    for (TableId t = 0; t < TABLES; t++)
        g_array_unref(draft.values[t]);
}

/* The time of the newest row beyond the `max_rows` latest; 0 if there is none. */
static gint64 surplus_until(Sql *sql, const char *table, gint64 max_rows) {
    g_autofree char *query = g_strdup_printf("SELECT at FROM %s ORDER BY at DESC LIMIT 1 OFFSET ?1", table);
    return sql_query_int(sql, query, SQL_INT(max_rows));
}

/* Of the rows up to `values[0]`, deletes the oldest that also meet `condition`. */
static bool delete_oldest(Sql *sql, const char *table, const char *condition, SqlValue *values,
                          size_t count) {
    g_autofree char *query =
        g_strdup_printf("SELECT at FROM %s WHERE at <= ?1%s ORDER BY at LIMIT 1 OFFSET %d", table, condition,
                        MAX_ROWS_EXPIRED);
    gint64 enough = sql_query_int_values(sql, query, values, count);
    if (enough)
        values[0] = SQL_INT(enough);
    g_autofree char *statement = g_strdup_printf("DELETE FROM %s WHERE at <= ?1%s", table, condition);
    sql_exec_values(sql, statement, values, count);
    return !enough;
}

bool rows_expire(Store *store, Sql *sql, gint64 now, gint64 cutoff, gint64 max_rows) {
    bool whole = true;
    for (TableId t = 0; t < TABLES; t++) {
        const char *table = tables[t].name;
        gint64 surplus = surplus_until(sql, table, max_rows);
        /* An invoke is linked when it ends, which may be long after it began. */
        SqlValue anyones = SQL_INT(t == OFFERS ? MAX(surplus, now - 2 * LINK_MICROS) : surplus);
        whole &= delete_oldest(sql, table, "", &anyones, 1);
        SqlValue aged[] = {SQL_INT(cutoff), SQL_TEXT(store_project(store)), SQL_INT(now)};
        if (t != OFFERS)
            whole &= delete_oldest(sql, table, " AND (project = ?2 OR kept_until <= ?3)", aged,
                                   G_N_ELEMENTS(aged));
    }
    return whole;
}
