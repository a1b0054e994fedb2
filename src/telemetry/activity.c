#include "telemetry/activity.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

enum { PAGE_ENTRIES = 50 };

/* One statement's text and values, while it is being put together. */
typedef struct {
    GString *text;
    GArray *values; /* of SqlValue */
} Select;

/* Each '?' of `condition` stands for `value`. */
static void append(Select *select, const char *condition, SqlValue value) {
    if (strchr(condition, '?'))
        g_array_append_val(select->values, value);
    for (const char *p = condition; *p; p++)
        if (*p == '?')
            g_string_append_printf(select->text, "?%u", select->values->len);
        else
            g_string_append_c(select->text, *p);
}

/* A NULL `condition` means that no row of this kind can meet it. */
static void narrow(Select *select, const char *condition, SqlValue value) {
    if (!value.data && !value.integer)
        return;
    g_string_append(select->text, " AND (");
    append(select, condition ? condition : "1 = 0", value);
    g_string_append_c(select->text, ')');
}

/* LIKE would need its wildcards escaped, and the engines disagree on its case. */
#define HOLDS(column, part) "replace(" column ", " part ", '') <> " column
#define SAYS(column) HOLDS("lower(" column ")", "lower(?)")
#define WAS_CALLED "EXISTS (SELECT 1 FROM telemetry_invokes AS i WHERE i.search_id = t.id)"
#define WAS_ASKED_AGAIN                                                                                    \
    "1 = COALESCE((SELECT CASE WHEN n.retry <> 0 OR (n.request = t.request AND NOT " WAS_CALLED            \
    ") THEN 1 ELSE 0 END FROM telemetry_searches AS n WHERE n.at > t.at AND n.at <= t.at + ? AND n.caller" \
    " = t.caller ORDER BY n.at LIMIT 1), 0)"

static void narrow_searches(Select *select, const char *outcome) {
    if (g_str_equal(outcome, "missed")) {
        narrow(select, "outcome <> ?", SQL_TEXT("found"));
    } else if (g_str_equal(outcome, "blocked")) {
        g_string_append(select->text, " AND blocked IS NOT NULL");
    } else if (g_str_equal(outcome, "asked_again")) {
        narrow(select, WAS_ASKED_AGAIN, SQL_INT(AGAIN_WITHIN));
    } else if (g_str_equal(outcome, "never_called")) {
        narrow(select, "outcome = 'found' AND at < ? AND NOT " WAS_CALLED,
               SQL_INT(g_get_real_time() - CALL_GRACE));
        narrow(select, "NOT (" WAS_ASKED_AGAIN ")", SQL_INT(AGAIN_WITHIN));
    } else {
        narrow(select, "outcome = ?", SQL_TEXT(outcome));
    }
}

static void narrow_calls(Select *select, const char *outcome) {
    narrow(select, g_str_equal(outcome, "failed") ? "outcome NOT IN ('ok', 'interim')" : "outcome = ?",
           SQL_TEXT(outcome));
}

static void narrow_routes(Select *select, const char *outcome) {
    narrow(select, NULL, SQL_TEXT(outcome));
}

#define SHARED_COLUMNS "id, at, user_id, channel, preset, token_id, micros, "
enum { ID, AT, USER, CHANNEL, PRESET, TOKEN_ID, MICROS, OWN };

static void write_json_column(GString *out, const char *key, const char *text) {
    Span value;
    if (text && span_parse(text, strlen(text), &value, NULL))
        write_span(out, key, value);
}

void activity_write_blocked(GString *out, const char *column) {
    Span list = {0};
    if (!column || !span_parse(column, strlen(column), &list, NULL))
        return;
    write_array(out, "blocked");
    for (SpanIter it = span_iter(list); span_next(&it);) {
        g_autofree char *item = span_string(it.value);
        g_auto(GStrv) parts = g_strsplit(item ? item : "", ":", 2);
        if (g_strv_length(parts) < 2)
            continue;
        write_object(out, NULL);
        write_string(out, "cause", parts[0]);
        write_string(out, "id", parts[1]);
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_search(GString *out, SqlRows *row) {
    enum {
        OUTCOME = OWN,
        REQUEST,
        STEPS,
        EXCLUDED,
        GROUPS,
        WIDENED,
        IS_CUT,
        TOOLS,
        BLOCKED,
        JUDGE,
        DEGRADED,
        CALLED
    };
    write_string(out, "outcome", sql_text(row, OUTCOME));
    write_string(out, "request", sql_text(row, REQUEST));
    write_json_column(out, "steps", sql_text(row, STEPS));
    write_json_column(out, "exclude", sql_text(row, EXCLUDED));
    write_string(out, "groups", sql_text(row, GROUPS));
    write_bool(out, "widen", sql_int(row, WIDENED));
    write_bool(out, "cut", sql_int(row, IS_CUT));
    write_json_column(out, "tools", sql_text(row, TOOLS));
    activity_write_blocked(out, sql_text(row, BLOCKED));
    write_string(out, "judge", sql_text(row, JUDGE));
    write_bool(out, "degraded", sql_int(row, DEGRADED));
    write_bool(out, "called", sql_int(row, CALLED));
}

static void write_call(GString *out, SqlRows *row) {
    enum { OUTCOME = OWN, TOOL, SERVER, SEARCH };
    write_string(out, "outcome", sql_text(row, OUTCOME));
    write_string(out, "tool_id", sql_text(row, TOOL));
    write_string(out, "server_id", sql_text(row, SERVER));
    if (sql_int(row, SEARCH))
        write_int(out, "search_id", sql_int(row, SEARCH));
}

static void write_route(GString *out, SqlRows *row) {
    enum { VIA = OWN, REQUEST, REASON };
    write_string(out, "via", sql_text(row, VIA));
    write_string(out, "request", sql_text(row, REQUEST));
    write_string(out, "reason", sql_text(row, REASON));
}

static const struct {
    const char *name, *select;
    const char *server, *tool, *text; /* conditions */
    void (*narrow_outcome)(Select *select, const char *outcome);
    void (*write)(GString *out, SqlRows *row);
} kinds[EVENT_KINDS] = {
    [EVENT_SEARCH] =
        {"search",
         "outcome, request, steps, excluded, caller_groups, widened, is_cut, tools, blocked, judge,"
         " degraded, CASE WHEN " WAS_CALLED " THEN 1 ELSE 0 END FROM telemetry_searches",
         HOLDS("tools", "'\"' || ? || '.'") " OR " HOLDS("blocked", "':' || ? || '.'") " OR " HOLDS(
             "blocked", "':' || ? || '\"'"),
         HOLDS("tools", "'\"' || ? || '\"'") " OR " HOLDS("blocked", "':' || ? || '\"'"),
         SAYS("request") " OR " SAYS("steps") " OR " SAYS("tools"), narrow_searches, write_search},
    [EVENT_INVOKE] = {"call", "outcome, tool_id, server_id, search_id FROM telemetry_invokes",
                      "server_id = ? OR substr(tool_id, 1, length(?) + 1) = ? || '.'", "tool_id = ?",
                      SAYS("tool_id"), narrow_calls, write_call},
    [EVENT_ROUTE] = {"route", "via, request, reason FROM telemetry_routes", NULL, NULL, SAYS("request"),
                     narrow_routes, write_route},
};

/* A place in the order of entries. Two may have one time. */
typedef struct {
    gint64 at, id;
} Place;

typedef struct {
    Place place;
    char *json;
} Entry;

static void entry_clear(void *data) {
    g_free(((Entry *)data)->json);
}

static int newest_first(const void *a, const void *b) {
    Place x = ((const Entry *)a)->place;
    Place y = ((const Entry *)b)->place;
    return x.at != y.at ? (x.at < y.at) - (x.at > y.at) : (x.id < y.id) - (x.id > y.id);
}

static Entry read_entry(EventKind kind, SqlRows *row) {
    GString *out = g_string_new("{");
    write_string(out, "kind", kinds[kind].name);
    write_int(out, "id", sql_int(row, ID));
    write_int(out, "at", sql_int(row, AT) / G_USEC_PER_SEC);
    write_string(out, "user", text_is_blank(sql_text(row, USER)) ? NULL : sql_text(row, USER));
    write_string(out, "channel", sql_text(row, CHANNEL));
    write_string(out, "preset", sql_text(row, PRESET));
    write_string(out, "token_id", sql_text(row, TOKEN_ID));
    write_double(out, "ms", (double)sql_int(row, MICROS) / 1e3);
    kinds[kind].write(out, row);
    write_object_end(out);
    return (Entry){{sql_int(row, AT), sql_int(row, ID)}, g_string_free(out, FALSE)};
}

static void read_entries(Sql *sql, const char *project, EventKind kind, const ActivityQuery *query,
                         Place before, GArray *entries) {
    g_autoptr(GString) text = g_string_new("SELECT " SHARED_COLUMNS);
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    Select select = {g_string_append(text, kinds[kind].select), values};
    append(&select, " AS t WHERE project IN ('', ?)", SQL_TEXT(project));
    narrow(&select, "id = ?", SQL_INT(query->id));
    narrow(&select, "user_id = ?", SQL_TEXT(query->user));
    narrow(&select, kinds[kind].server, SQL_TEXT(query->server));
    narrow(&select, kinds[kind].tool, SQL_TEXT(query->tool));
    narrow(&select, kinds[kind].text, SQL_TEXT(query->text));
    if (query->outcome)
        kinds[kind].narrow_outcome(&select, query->outcome);
    if (before.at) {
        append(&select, " AND at <= ? AND (at < ?", SQL_INT(before.at));
        append(&select, " OR id < ?)", SQL_INT(before.id));
    }
    append(&select, " ORDER BY at DESC, id DESC LIMIT ?", SQL_INT(PAGE_ENTRIES + 1));
    g_autoptr(SqlRows) rows = sql_query_values(sql, text->str, (SqlValue *)(void *)values->data, values->len);
    while (sql_next(rows)) {
        Entry entry = read_entry(kind, rows);
        g_array_append_val(entries, entry);
    }
}

static bool read_place(const char *text, Place *place, GError **error) {
    g_auto(GStrv) parts = g_strsplit(text, "-", 2);
    return (g_strv_length(parts) == 2 &&
            g_ascii_string_to_signed(parts[0], 10, 1, G_MAXINT64, &place->at, NULL) &&
            g_ascii_string_to_signed(parts[1], 10, 0, G_MAXINT64, &place->id, NULL)) ||
           fail(error, SB_ERROR_INVALID, "`before` takes the `next` of an earlier page");
}

bool activity_write(Store *store, const ActivityQuery *query, GString *out, GError **error) {
    Place before = {0};
    if (query->before && !read_place(query->before, &before, error))
        return false;
    if (query->kind && !list_has((char **)NAMES("search", "call", "route"), query->kind))
        return fail(error, SB_ERROR_INVALID, "`kind` is search, call or route");
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    g_array_set_clear_func(entries, entry_clear);
    g_autoptr(Sql) sql = store_snapshot(store);
    for (EventKind kind = 0; kind < EVENT_KINDS; kind++)
        if (!query->kind || g_str_equal(query->kind, kinds[kind].name))
            read_entries(sql, store_project(store), kind, query, before, entries);
    g_array_sort(entries, newest_first);
    write_array(out, "entries");
    for (guint i = 0; i < MIN(entries->len, PAGE_ENTRIES); i++)
        write_span(out, NULL, span_of(g_array_index(entries, Entry, i).json));
    write_array_end(out);
    if (entries->len > PAGE_ENTRIES) {
        Place last = g_array_index(entries, Entry, PAGE_ENTRIES - 1).place;
        g_autofree char *next = g_strdup_printf("%" G_GINT64_FORMAT "-%" G_GINT64_FORMAT, last.at, last.id);
        write_string(out, "next", next);
    }
    return sql_finish(sql, error);
}

void activity_write_use(Sql *sql, const char *project, const char *tool_id, GString *out) {
    g_autoptr(GString) quoted = g_string_new(NULL);
    write_string(quoted, NULL, tool_id);
    write_object(out, "use");
    write_int(out, "offered",
              sql_query_int(sql,
                            "SELECT COUNT(*) FROM telemetry_searches WHERE project IN ('', ?1) AND " HOLDS(
                                "tools", "?2"),
                            SQL_TEXT(project), SQL_TEXT(quoted->str)));
    g_autoptr(SqlRows) rows =
        sql_query(sql,
                  "SELECT outcome, COUNT(*), CAST(AVG(micros) AS REAL), MAX(at) FROM telemetry_invokes"
                  " WHERE project IN ('', ?1) AND tool_id = ?2 GROUP BY outcome ORDER BY 2 DESC, 1",
                  SQL_TEXT(project), SQL_TEXT(tool_id));
    write_array(out, "calls");
    while (sql_next(rows)) {
        write_object(out, NULL);
        write_string(out, "outcome", sql_text(rows, 0));
        write_int(out, "count", sql_int(rows, 1));
        write_double(out, "mean_ms", sql_real(rows, 2) / 1e3);
        write_int(out, "last_at", sql_int(rows, 3) / G_USEC_PER_SEC);
        write_object_end(out);
    }
    write_array_end(out);
    write_object_end(out);
}
