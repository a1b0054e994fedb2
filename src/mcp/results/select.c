#include "mcp/results/select.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/results/database.h"

#include <math.h>
#include <string.h>

#define JSON_SUBTYPE 'J' /* how SQLite marks what its JSON functions have made */
enum { NOTE_BYTES = 160, MAX_NAME_CHARS = 64 };

/* With as few digits as read back the same. */
static void write_real(GString *out, double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (const char *const *format = NAMES("%.15g", "%.16g", "%.17g"); *format; format++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, *format, number), NULL) == number)
            break;
    write_span(out, NULL, span_of(isfinite(number) ? text : number > 0 ? "9e999" : "-9e999"));
}

static void write_text(GString *out, const BigIntegers *big, const char *text, bool json) {
    g_autofree char *restored = big_integers_restore(big, text, json);
    Span value = span_of(restored);
    if (big_integers_has(big, text) || (json && span_parse(restored, value.size, &value, NULL)))
        write_span(out, NULL, value);
    else
        write_string(out, NULL, restored);
}

/* False if the value was cut, for being over `max_bytes`. */
static bool write_cell(GString *out, const Database *database, sqlite3_stmt *statement, int column,
                       size_t max_bytes) {
    bool json = sqlite3_value_subtype(sqlite3_column_value(statement, column)) == JSON_SUBTYPE;
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
        write_span(out, NULL, span_of("null"));
        return true;
    case SQLITE_INTEGER:
        write_int(out, NULL, sqlite3_column_int64(statement, column));
        return true;
    case SQLITE_FLOAT:
        write_real(out, sqlite3_column_double(statement, column));
        return true;
    default:
        break;
    }
    const char *text = (const char *)sqlite3_column_text(statement, column);
    text = text ? text : "";
    size_t size = strlen(text);
    if (size <= max_bytes) {
        write_text(out, &database->big, text, json);
        return true;
    }
    const char *end = text + max_bytes;
    while (end > text && (*end & 0xC0) == 0x80)
        end--;
    g_autofree char *cut = g_strdup_printf("%.*s… [cut from %zu bytes]", (int)(end - text), text, size);
    write_text(out, &database->big, cut, false);
    return false;
}

/* False if a value was cut, or the row passes `max_size` for all of `out`. */
static bool write_row(GString *out, const Database *database, sqlite3_stmt *statement, size_t cell_bytes,
                      size_t max_size) {
    bool whole = true;
    g_string_append(out, out->str[out->len - 1] == '[' ? "\n[" : ",\n[");
    for (int i = 0; i < sqlite3_column_count(statement) && out->len <= max_size; i++)
        whole &= write_cell(out, database, statement, i, cell_bytes);
    write_array_end(out);
    return whole && out->len <= max_size;
}

static char *too_large(const ResultQuery *query, GError **error) {
    fail(error, SB_ERROR_LIMIT, "The query's answer is over the limit of %zu MB. Select less.",
         (query->max_bytes + (1 << 19)) >> 20);
    return NULL;
}

/* For a first row that is too long by itself: its values share the room. False if even that is too little. */
static bool write_cut_row(GString *out, const Database *database, sqlite3_stmt *statement, size_t room) {
    size_t start = out->len;
    for (size_t share = room * 3 / 4; share; share /= 2) {
        write_row(out, database, statement, share, room);
        if (out->len <= room)
            return true;
        g_string_truncate(out, start);
    }
    return false;
}

static char *answer_rows(const ResultQuery *query, const Database *database, sqlite3_stmt *statement,
                         GError **error) {
    size_t room = query->max_bytes - NOTE_BYTES;
    g_autoptr(GString) out = g_string_new("{\"columns\":[");
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        write_cut(out, NULL, sqlite3_column_name(statement, i), MAX_NAME_CHARS);
    g_string_append(out, "],\"rows\":[");
    g_autofree char *note = NULL;
    int status = SQLITE_DONE;
    for (size_t count = 0; !note && (status = sqlite3_step(statement)) == SQLITE_ROW; count++) {
        size_t start = out->len;
        if (write_row(out, database, statement, room, room))
            continue;
        if (query->output != QUERY_SHOW)
            return too_large(query, error);
        g_string_truncate(out, start);
        if (count) {
            note = g_strdup_printf(
                "Only the first %zu rows fit. Aggregate, select less, or go on with OFFSET.", count);
        } else if (write_cut_row(out, database, statement, room)) {
            note = g_strdup(
                "Long values were cut, and any further rows left out. Select parts, with substr() or ->>.");
        } else {
            fail(error, SB_ERROR_LIMIT, "Not even one row fits in %zu bytes. Select fewer columns.", room);
            return NULL;
        }
    }
    if (!note && status != SQLITE_DONE) {
        database_fail(database, error);
        return NULL;
    }
    write_array_end(out);
    write_string(out, "note", note);
    return g_string_free(g_string_append_c(g_steal_pointer(&out), '}'), FALSE);
}

static char *answer_value(const ResultQuery *query, const Database *database, sqlite3_stmt *statement,
                          GError **error) {
    g_autoptr(GString) out = g_string_new(NULL);
    const char *fault =
        sqlite3_column_count(statement) > 1 ? "several columns. Join them with json_object() or ||" : NULL;
    int status = fault ? SQLITE_DONE : sqlite3_step(statement);
    if (status == SQLITE_ROW) {
        /* A mistyped path gives NULL, which must not be sent in place of what was meant. */
        if (sqlite3_column_type(statement, 0) == SQLITE_NULL)
            fault = "NULL. Check its names and paths, or select json('null') to send that";
        else if (!write_cell(out, database, statement, 0, query->max_bytes) || out->len > query->max_bytes)
            return too_large(query, error);
        status = sqlite3_step(statement);
    }
    if (status == SQLITE_ROW) {
        fault = "several rows. Join them with json_group_array() or group_concat(text, char(10))";
    } else if (status != SQLITE_DONE) {
        database_fail(database, error);
        return NULL;
    }
    if (!fault && out->len)
        return g_string_free(g_steal_pointer(&out), FALSE);
    fail(error, SB_ERROR_INVALID, "`sql` must give one value, but gives %s.", fault ? fault : "no row");
    return NULL;
}

/* Whether no statement follows, but at most semicolons and comments. */
static bool is_end(const Database *database, const char *rest) {
    g_autoptr(sqlite3_stmt) next = NULL;
    return sqlite3_prepare_v2(database->db, rest, -1, &next, NULL) == SQLITE_OK && !next;
}

char *select_run(const ResultQuery *query, Span result, GError **error) {
    g_auto(Database) database = {0};
    if (!database_open(&database, result, query->sql, error))
        return NULL;
    g_autoptr(sqlite3_stmt) statement = NULL;
    const char *rest = NULL;
    if (sqlite3_prepare_v2(database.db, query->sql, -1, &statement, &rest) != SQLITE_OK) {
        database_fail(&database, error);
        return NULL;
    }
    /* VACUUM and the like ask the authorizer nothing until they run. */
    if (!sqlite3_column_count(statement) || !sqlite3_stmt_readonly(statement) ||
        sqlite3_stmt_isexplain(statement) || !is_end(&database, rest)) {
        database_refuse(error);
        return NULL;
    }
    return (query->output == QUERY_VALUE ? answer_value : answer_rows)(query, &database, statement, error);
}
