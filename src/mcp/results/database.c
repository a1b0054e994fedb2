#include "mcp/results/database.h"

#include "base/text.h"
#include "mcp/results/data.h"
#include "mcp/results/grep.h"
#include "mcp/results/rows.h"

#include <string.h>

#define MAX_VALUE_BYTES (256 << 20)
#define MAX_LISTED_BYTES 2000 /* of the columns in an error */

bool database_refuse(GError **error) {
    return fail(
        error, SB_ERROR_INVALID,
        "`sql` must be one SELECT, which reads only this result's tables: lines, result, rows, blocks.");
}

bool database_fail(const Database *self, GError **error) {
    static const char *const hints[][2] = {
        {"no such column", "Text goes in 'single quotes'. "},
        {"ambiguous column name: json", "Write result.json. "},
        {"JSON path", "A path looks like '$.items[0].name'. "},
        {"malformed JSON", "Filter with json_valid(), or read `lines` as text. "},
        {"no such function", "The dialect is SQLite's, with REGEXP and regexp_extract(text, pattern). "},
    };
    int code = sqlite3_errcode(self->db);
    if (self->refused)
        return database_refuse(error);
    if (code == SQLITE_NOMEM || code == SQLITE_TOOBIG)
        return fail(error, SB_ERROR_LIMIT,
                    "The query passed its limit of memory. Filter or aggregate sooner, and join fewer rows.");
    const char *message = sqlite3_errmsg(self->db);
    const char *hint = "";
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
        if (strstr(message, hints[i][0]))
            hint = hints[i][1];
    g_autofree char *brief = text_cut(message, 300);
    return fail(error, SB_ERROR_INVALID, "SQL error: %s. %sThe tables are %s.", brief, hint,
                self->tables->str);
}

static bool run(Database *self, const char *sql) {
    return sqlite3_exec(self->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static sqlite3_stmt *prepare(Database *self, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(self->db, sql, -1, &statement, NULL);
    return statement;
}

static bool insert(sqlite3_stmt *statement) {
    return sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK;
}

/* As json_extract would give it. */
static bool bind_json(sqlite3_stmt *statement, int index, Span value) {
    if (!span_is_given(value))
        return sqlite3_bind_null(statement, index) == SQLITE_OK;
    if (span_type(value) == SPAN_BOOL)
        return sqlite3_bind_int(statement, index, span_is_true(value)) == SQLITE_OK;
    if (span_type(value) == SPAN_STRING)
        return sqlite3_bind_text(statement, index, span_string(value), -1, g_free) == SQLITE_OK;
    if (span_type(value) != SPAN_NUMBER)
        return sqlite3_bind_text(statement, index, value.data, (int)value.size, SQLITE_STATIC) == SQLITE_OK;
    char *end = NULL;
    gint64 integer = g_ascii_strtoll(value.data, &end, 10);
    return (end == value.data + value.size
                ? sqlite3_bind_int64(statement, index, integer)
                : sqlite3_bind_double(statement, index, span_number(value, 0))) == SQLITE_OK;
}

static bool fill_lines(Database *self, const char *text) {
    g_autoptr(sqlite3_stmt) statement = prepare(self, "INSERT INTO lines (text) VALUES (?)");
    for (Line line = {.next = text}; statement && line_next(&line);)
        if (sqlite3_bind_text(statement, 1, line.start, (int)line.size, SQLITE_STATIC) || !insert(statement))
            return false;
    return statement;
}

static bool fill_blocks(Database *self, Span result) {
    g_autoptr(sqlite3_stmt) statement = prepare(self, "INSERT INTO blocks (type, text) VALUES (?, ?)");
    for (SpanIter it = span_iter(span_get(result, "content")); statement && span_next(&it);) {
        Span text = block_text(it.value);
        text = text.data ? text : block_bytes(it.value);
        if (!bind_json(statement, 1, span_get(it.value, "type")) ||
            !bind_json(statement, 2, text.data ? text : it.value) || !insert(statement))
            return false;
    }
    Span structured = span_get(result, "structuredContent");
    return statement && (!structured.data || (bind_json(statement, 1, span_of("\"structuredContent\"")) &&
                                              bind_json(statement, 2, structured) && insert(statement)));
}

static bool fill_result(Database *self, const char *json) {
    g_autoptr(sqlite3_stmt) statement = prepare(self, "INSERT INTO result VALUES (?)");
    return statement && !sqlite3_bind_text(statement, 1, json, -1, SQLITE_STATIC) && insert(statement);
}

static bool make_rows(Database *self, const Rows *rows, bool fill) {
    g_autoptr(GString) create = g_string_new("CREATE TABLE rows (");
    g_autoptr(GString) add = g_string_new("INSERT INTO rows VALUES (");
    g_string_append(self->tables, ", rows(");
    for (size_t i = 0; i < rows->width; i++) {
        rows_write_name(g_string_append(create, i ? "," : ""), &rows->columns[i]);
        g_string_append(create, g_hash_table_size(self->big.numbers) ? " COLLATE " BIG_INTEGER_ORDER : "");
        g_string_append(add, i ? ",?" : "?");
        if (self->tables->len < MAX_LISTED_BYTES)
            rows_write_name(g_string_append(self->tables, i ? ", " : ""), &rows->columns[i]);
    }
    g_string_append(self->tables, self->tables->len < MAX_LISTED_BYTES ? ")" : ", …)");
    g_autoptr(sqlite3_stmt) statement = run(self, g_string_append_c(create, ')')->str)
                                            ? prepare(self, g_string_append_c(add, ')')->str)
                                            : NULL;
    for (SpanIter it = span_iter(rows->array); statement && fill && span_next(&it);) {
        Span cells[MAX_COLUMNS];
        rows_read(rows, it.value, cells);
        for (size_t i = 0; i < rows->width; i++)
            if (!bind_json(statement, (int)i + 1, cells[i]))
                return false;
        if (!insert(statement))
            return false;
    }
    return statement;
}

/* A result with no data has neither table, as an error says more than an empty one would. */
static bool make_data_tables(Database *self, Span result, const char *text, const char *sql) {
    g_auto(Data) data = data_of(result, text);
    if (!data.json.data) {
        g_string_append(self->tables, "; this result holds no JSON");
        return true;
    }
    g_autofree char *json = big_integers_hide(&self->big, data.json);
    g_clear_pointer(&data.converted, g_free);
    g_string_append(self->tables, ", result(json)");
    g_autoptr(Rows) rows = rows_find(span_of(json));
    return run(self, "CREATE TABLE result (json)") &&
           (!strcasestr(sql, "result") || fill_result(self, json)) &&
           (!rows || make_rows(self, rows, strcasestr(sql, "rows")));
}

static bool fill(Database *self, Span result, const char *sql) {
    g_autofree char *text = content_text(result);
    /* The JSON modules declare their tables at first use, which the authorizer would take for a write. */
    return run(self, "PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF; BEGIN;"
                     "SELECT 1 FROM json_each('1'), json_tree('1');"
                     "CREATE TABLE lines (n INTEGER PRIMARY KEY, text TEXT);"
                     "CREATE TABLE blocks (n INTEGER PRIMARY KEY, type TEXT, text TEXT)") &&
           (!strcasestr(sql, "lines") || fill_lines(self, text)) &&
           (!strcasestr(sql, "blocks") || fill_blocks(self, result)) &&
           make_data_tables(self, result, text, sql) && run(self, "COMMIT; PRAGMA query_only = ON");
}

static void free_regex(void *regex) {
    g_regex_unref(regex);
}

/* Serves `text REGEXP pattern`, which SQLite calls with the pattern first, and regexp_extract(text, pattern).
 * The latter gives the first group, or the whole match if there is none. */
static void match_regex(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values) {
    int extract = GPOINTER_TO_INT(sqlite3_user_data(context));
    const char *pattern = (const char *)sqlite3_value_text(values[extract]);
    const char *text = (const char *)sqlite3_value_text(values[!extract]);
    if (!pattern || !text || !g_utf8_validate(text, -1, NULL) || !g_utf8_validate(pattern, -1, NULL))
        return;
    g_autoptr(GError) error = NULL;
    GRegex *known = sqlite3_get_auxdata(context, extract);
    g_autoptr(GRegex) regex = known ? g_regex_ref(known) : grep_compile(pattern, false, &error);
    g_autoptr(GMatchInfo) match = NULL;
    bool found = regex && g_regex_match_full(regex, text, -1, 0, 0, &match, &error);
    if (error)
        sqlite3_result_error(context, error->message, -1);
    else if (!extract)
        sqlite3_result_int(context, found);
    else if (found)
        sqlite3_result_text(context, g_match_info_fetch(match, g_regex_get_capture_count(regex) > 0), -1,
                            g_free);
    if (regex && !known)
        sqlite3_set_auxdata(context, extract, g_regex_ref(regex), free_regex);
}

static int authorize(void *data, int action, const char *table, const char *name,
                     G_GNUC_UNUSED const char *database, G_GNUC_UNUSED const char *view) {
    Database *self = data;
    bool allowed = action == SQLITE_SELECT || action == SQLITE_RECURSIVE ||
                   (action == SQLITE_READ && g_ascii_strncasecmp(table, "pragma_", strlen("pragma_")) != 0) ||
                   (action == SQLITE_FUNCTION &&
                    !list_has((char **)NAMES("load_extension", "fts3_tokenizer", "sqlite_log"), name));
    self->refused |= !allowed;
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

bool database_open(Database *self, Span result, const char *sql, GError **error) {
    *self = (Database){.tables = g_string_new("lines(n, text), blocks(n, type, text)")};
    if (sqlite3_open_v2(":memory:", &self->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return database_fail(self, error);
    big_integers_init(&self->big, self->db);
    sqlite3_create_function(self->db, "regexp", 2, SQLITE_UTF8, GINT_TO_POINTER(0), match_regex, NULL, NULL);
    sqlite3_create_function(self->db, "regexp_extract", 2, SQLITE_UTF8, GINT_TO_POINTER(1), match_regex, NULL,
                            NULL);
    sqlite3_drop_modules(self->db, (const char **)NAMES("json_each", "json_tree"));
    sqlite3_limit(self->db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(self->db, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_db_config(self->db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    /* Else a misspelt "column" is a string, and the answer is wrong without a word. */
    sqlite3_db_config(self->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    if (!fill(self, result, sql))
        return database_fail(self, error);
    sqlite3_db_config(self->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_set_authorizer(self->db, authorize, self);
    return big_integers_check_sql(&self->big, sql, error);
}

void database_clear(Database *self) {
    sqlite3_close(self->db);
    if (self->big.numbers)
        big_integers_clear(&self->big);
    if (self->tables)
        g_string_free(self->tables, TRUE);
}
