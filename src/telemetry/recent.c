#include "telemetry/recent.h"

#include "base/hash.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "telemetry/activity.h"

enum { ROWS_EXAMINED = 1000, ROWS_SHOWN = 10, REQUEST_CHARS_SHOWN = 200 };

#define RECENT "at >= ?1 AND project IN ('', ?2)"

typedef enum { NOTHING_FOUND, NEVER_CALLED, ASKED_AGAIN, MISSES } Miss;
enum { AT, CALLER, USER, REQUEST, OUTCOME, TOOLS, RETRY, ID, BLOCKED, CALLED };

/* The search that a caller made after the one in hand. */
typedef struct {
    gint64 at;
    bool retry;
    char request_hash[HASH_SIZE]; /* "" if the text was not kept */
} Sequel;

/* The latest miss of some wording. */
typedef struct {
    GString *json; /* an open object */
    char request_hash[HASH_SIZE];
    gint64 times;
} ShownMiss;

typedef struct {
    gint64 count;
    ShownMiss shown[ROWS_SHOWN];
    size_t shown_count;
} MissList;

static void write_request(GString *out, const char *request) {
    g_autofree char *brief = request ? text_abridge(request, REQUEST_CHARS_SHOWN) : NULL;
    write_string(out, "request", brief);
}

static void write_user(GString *out, const char *user) {
    write_string(out, "user", text_is_blank(user) ? NULL : user);
}

static GString *describe_miss(SqlRows *row) {
    Span tools = span_of(sql_text(row, TOOLS));
    GString *json = g_string_new("{");
    write_int(json, "id", sql_int(row, ID));
    write_int(json, "at", sql_int(row, AT) / G_USEC_PER_SEC);
    write_user(json, sql_text(row, USER));
    write_request(json, sql_text(row, REQUEST));
    write_string(json, "outcome", sql_text(row, OUTCOME));
    write_span(json, "tools", span_parse(tools.data, tools.size, &tools, NULL) ? tools : span_of("[]"));
    activity_write_blocked(json, sql_text(row, BLOCKED));
    return json;
}

static void add_miss(MissList *list, SqlRows *row, const char *request_hash) {
    list->count++;
    size_t place = 0;
    while (place < list->shown_count &&
           !(*request_hash && g_str_equal(request_hash, list->shown[place].request_hash)))
        place++;
    if (place == ROWS_SHOWN)
        return;
    ShownMiss *shown = &list->shown[place];
    if (shown->times++)
        return;
    list->shown_count++;
    shown->json = describe_miss(row);
    g_strlcpy(shown->request_hash, request_hash, HASH_SIZE);
}

/* Frees what the list holds. */
static void write_miss_list(GString *out, const char *name, const MissList *list) {
    write_object(out, name);
    write_int(out, "count", list->count);
    write_array(out, "latest");
    for (size_t i = 0; i < list->shown_count; i++) {
        g_autoptr(GString) json = list->shown[i].json;
        write_int(json, "times", list->shown[i].times);
        write_object_end(json);
        write_span(out, NULL, span_of(json->str));
    }
    write_array_end(out);
    write_object_end(out);
}

static bool was_asked_again(const Sequel *search, const Sequel *next, bool called) {
    if (!next || next->at - search->at > AGAIN_WITHIN)
        return false;
    return next->retry ||
           (!called && *search->request_hash && g_str_equal(search->request_hash, next->request_hash));
}

/* Rows come newest first. */
static void examine(SqlRows *row, GHashTable *sequels, MissList lists[MISSES]) {
    Sequel search = {.at = sql_int(row, AT), .retry = sql_int(row, RETRY)};
    if (sql_text(row, REQUEST))
        hash_text(sql_text(row, REQUEST), search.request_hash);
    bool called = sql_int(row, CALLED);
    bool again = was_asked_again(&search, g_hash_table_lookup(sequels, sql_text(row, CALLER)), called);
    if (again)
        add_miss(&lists[ASKED_AGAIN], row, search.request_hash);
    if (!g_str_equal(sql_text(row, OUTCOME), "found"))
        add_miss(&lists[NOTHING_FOUND], row, search.request_hash);
    else if (!called && !again && g_get_real_time() - search.at > CALL_GRACE)
        add_miss(&lists[NEVER_CALLED], row, search.request_hash);
    g_hash_table_insert(sequels, g_strdup(sql_text(row, CALLER)), g_memdup2(&search, sizeof search));
}

static void write_misses(Sql *sql, const char *project, gint64 from, GString *out) {
    static const char *const names[MISSES] = {"nothing_found", "never_called", "asked_again"};
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT at, caller, user_id, request, outcome, tools, retry, id, blocked,"
                  " (SELECT 1 FROM telemetry_invokes AS i WHERE i.search_id = s.id LIMIT 1)"
                  " FROM telemetry_searches AS s WHERE " RECENT " ORDER BY at DESC LIMIT ?3",
                  SQL_INT(from), SQL_TEXT(project), SQL_INT(ROWS_EXAMINED));
    g_autoptr(GHashTable) sequels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    MissList lists[MISSES] = {0};
    gint64 examined = 0;
    for (; sql_next(rows); examined++)
        examine(rows, sequels, lists);
    write_object(out, "misses");
    write_int(out, "examined", examined);
    for (Miss miss = 0; miss < MISSES; miss++)
        write_miss_list(out, names[miss], &lists[miss]);
    write_object_end(out);
}

static void write_top_tools(Sql *sql, const char *project, gint64 from, GString *out) {
    g_autoptr(SqlRows) rows = sql_query(
        sql,
        "SELECT tool_id, COUNT(*), COUNT(CASE WHEN outcome NOT IN ('ok', 'interim') THEN 1 END),"
        " COUNT(search_id), CAST(AVG(micros) AS REAL) FROM (SELECT tool_id, outcome, search_id, micros"
        " FROM telemetry_invokes WHERE " RECENT " ORDER BY at DESC LIMIT ?3) AS latest"
        " WHERE tool_id IS NOT NULL GROUP BY tool_id ORDER BY 2 DESC, 1 LIMIT ?4",
        SQL_INT(from), SQL_TEXT(project), SQL_INT(ROWS_EXAMINED), SQL_INT(ROWS_SHOWN));
    write_array(out, "top_tools");
    while (sql_next(rows)) {
        write_object(out, NULL);
        write_string(out, "tool_id", sql_text(rows, 0));
        write_int(out, "calls", sql_int(rows, 1));
        write_int(out, "failures", sql_int(rows, 2));
        write_int(out, "after_search", sql_int(rows, 3));
        write_double(out, "mean_ms", sql_real(rows, 4) / 1e3);
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_route_shares(Sql *sql, const char *project, gint64 from, GString *out) {
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT preset, COUNT(*) FROM (SELECT preset FROM telemetry_routes WHERE " RECENT
                  " ORDER BY at DESC LIMIT ?3) AS latest GROUP BY preset ORDER BY 2 DESC, 1",
                  SQL_INT(from), SQL_TEXT(project), SQL_INT(ROWS_EXAMINED));
    write_array(out, "presets");
    while (sql_next(rows)) {
        write_object(out, NULL);
        write_string(out, "preset", sql_text(rows, 0));
        write_int(out, "count", sql_int(rows, 1));
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_latest_routes(Sql *sql, const char *project, gint64 from, GString *out) {
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT at, user_id, request, preset, via, reason FROM telemetry_routes"
                  " WHERE " RECENT " ORDER BY at DESC LIMIT ?3",
                  SQL_INT(from), SQL_TEXT(project), SQL_INT(ROWS_SHOWN));
    write_array(out, "latest");
    while (sql_next(rows)) {
        write_object(out, NULL);
        write_int(out, "at", sql_int(rows, 0) / G_USEC_PER_SEC);
        write_user(out, sql_text(rows, 1));
        write_request(out, sql_text(rows, 2));
        write_string(out, "preset", sql_text(rows, 3));
        write_string(out, "via", sql_text(rows, 4));
        write_string(out, "reason", sql_text(rows, 5));
        write_object_end(out);
    }
    write_array_end(out);
}

void recent_write(Sql *sql, const char *project, gint64 from, GString *out) {
    write_misses(sql, project, from, out);
    write_top_tools(sql, project, from, out);
    write_object(out, "routes");
    write_route_shares(sql, project, from, out);
    write_latest_routes(sql, project, from, out);
    write_object_end(out);
}
