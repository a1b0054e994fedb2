#include "store/tables/audit_log.h"

#include "base/hash.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TEXT_BYTES = 500, MAX_PAGE_BYTES = 4 << 20, ROWS_EXPIRED = 5000, ID_BYTES = 12 };
#define RETENTION_BINDS_FOR (30 * G_TIME_SPAN_DAY) /* after its project last stated it */

/* A line's members, a row's columns and what a reader is given all have these names. */
typedef enum {
    ID,
    AT,
    ACTION,
    OUTCOME,
    ACTOR,
    ACTOR_KIND,
    TOKEN_ID,
    CHANNEL,
    PRESET,
    ADDRESS,
    TARGET,
    REASON,
    MICROS,
    DETAILS,
    ARGUMENTS,
    PROJECT,
    SEQ, /* in a row alone */
    COLUMNS,
} Column;

static const char *const names[COLUMNS + 1] = {
    "id",      "at",     "action", "outcome", "actor",   "actor_kind", "token_id", "channel", "preset",
    "address", "target", "reason", "micros",  "details", "arguments",  "project",  "seq"};

void audit_actor_copy_strings(AuditActor *self, GStringChunk *strings) {
    const char **texts[] = {&self->kind,    &self->name,   &self->token_id,
                            &self->channel, &self->preset, &self->address};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (*texts[i])
            *texts[i] = g_string_chunk_insert(strings, *texts[i]);
}

static char *column_list(void) {
    return g_strjoinv(", ", (char **)names);
}

/* Callers choose some of these, such as the id of a tool that does not exist. */
static void write_text(GString *out, Column column, const char *text) {
    g_autofree char *cut =
        text && strlen(text) > MAX_TEXT_BYTES ? g_utf8_make_valid(text, MAX_TEXT_BYTES) : NULL;
    write_string(out, names[column], cut ? cut : text);
}

/* By its number, since $USER is whatever the caller says. Operators reach a service's account by sudo. */
static void write_account(GString *out) {
    struct passwd entry;
    struct passwd *found = NULL;
    char room[4096];
    getpwuid_r(getuid(), &entry, room, sizeof room, &found);
    g_autofree char *account = found ? g_strdup(found->pw_name) : g_strdup_printf("uid %u", getuid());
    const char *person = g_getenv("SUDO_USER");
    g_autofree char *both =
        text_is_blank(person) ? NULL : g_strdup_printf("%s (sudo by %s)", account, person);
    write_text(out, ACTOR, both ? both : account);
    write_text(out, ACTOR_KIND, "command");
    write_text(out, ADDRESS, g_get_host_name());
}

static void write_actor(GString *out, const AuditActor *actor) {
    if (!actor->kind) {
        write_account(out);
        return;
    }
    write_text(out, ACTOR, actor->name);
    write_text(out, ACTOR_KIND, actor->kind);
    write_text(out, TOKEN_ID, actor->token_id);
    write_text(out, CHANNEL, actor->channel);
    write_text(out, PRESET, actor->preset);
    write_text(out, ADDRESS, actor->address);
}

void audit_line_write(GString *out, const AuditRecord *record, const char *project) {
    g_autofree char *new_id = record->id ? NULL : random_token(ID_BYTES);
    g_string_append_c(out, '{');
    write_text(out, ID, new_id ? new_id : record->id);
    write_int(out, names[AT], record->at ? record->at : g_get_real_time());
    write_text(out, ACTION, record->action);
    write_text(out, OUTCOME, record->outcome ? record->outcome : "ok");
    write_actor(out, &record->actor);
    write_text(out, TARGET, record->target);
    write_text(out, REASON, record->reason);
    if (record->micros)
        write_int(out, names[MICROS], record->micros);
    write_span(out, names[DETAILS], span_of(record->details));
    write_span(out, names[ARGUMENTS], span_of(record->arguments));
    write_text(out, PROJECT, record->arguments ? project : NULL);
    g_string_append(out, "}\n");
}

/* The rows of one INSERT. */
typedef struct {
    GArray *values;      /* of SqlValue, COLUMNS a row */
    GPtrArray *strings;  /* that those point to */
    GHashTable *row_ids; /* PostgreSQL lets a statement touch a row only once */
} Rows;

static SqlValue read_value(Rows *rows, Column column, Span value) {
    if (column == AT || column == MICROS)
        return span_type(value) == SPAN_NUMBER ? SQL_INT(g_ascii_strtoll(value.data, NULL, 10)) : SQL_NULL;
    char *text = column == DETAILS || column == ARGUMENTS ? span_dup(value) : span_string(value);
    if (text)
        g_ptr_array_add(rows->strings, text);
    return SQL_TEXT(text);
}

/* Lines come last first, so a call's end hides its start. False if it is no record. */
static bool take_line(Rows *rows, const char *text, size_t size) {
    Span line;
    Span members[COLUMNS] = {0};
    if (span_parse(text, size, &line, NULL))
        span_pick(line, names, members);
    if (span_type(members[ID]) != SPAN_STRING || span_type(members[AT]) != SPAN_NUMBER ||
        span_type(members[ACTION]) != SPAN_STRING || span_type(members[OUTCOME]) != SPAN_STRING)
        return false;
    SqlValue row[COLUMNS] = {read_value(rows, ID, members[ID])};
    if (!g_hash_table_add(rows->row_ids, (void *)row[ID].data))
        return true;
    for (Column column = ID + 1; column < SEQ; column++)
        row[column] = read_value(rows, column, members[column]);
    g_array_append_vals(rows->values, row, COLUMNS);
    return true;
}

/* Writers take turns, so a reader who has seen one `seq` has seen all below it. */
static void number_rows(Sql *sql, SqlValue *values, size_t count) {
    gint64 seq = sql_query_int(sql, "SELECT MAX(seq) FROM audit_log");
    seq = MAX(seq, g_get_real_time());
    for (size_t i = count; i-- > 0;) {
        SqlValue *row = values + i * COLUMNS;
        seq = MAX(seq + 1, row[AT].integer);
        row[SEQ] = SQL_INT(seq);
    }
}

/* A call that ends gets a new `seq`, so that whoever follows the log sees its outcome. */
#define SETTLE_STARTED                                                                                  \
    "ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, outcome = excluded.outcome,"                    \
    " reason = excluded.reason, micros = excluded.micros WHERE audit_log.outcome = '" AUDIT_STARTED "'" \
    " AND excluded.outcome <> '" AUDIT_STARTED "'"

/* macOS has no memrchr. */
static const char *last_break(const char *text, const char *end) {
    while (end > text)
        if (*--end == '\n')
            return end;
    return NULL;
}

guint audit_log_add_lines(Sql *sql, const char *text, size_t size) {
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) row_ids = g_hash_table_new(g_str_hash, g_str_equal);
    Rows rows = {values, strings, row_ids};
    guint damaged = 0;
    /* What follows the last line break was cut short, or is still being written. */
    for (const char *end = last_break(text, text + size); end;) {
        const char *before = last_break(text, end);
        const char *start = before ? before + 1 : text;
        damaged += !take_line(&rows, start, end - start);
        end = before;
    }
    SqlValue *all = (SqlValue *)(void *)values->data;
    number_rows(sql, all, values->len / COLUMNS);
    g_autofree char *columns = column_list();
    g_autofree char *head = g_strdup_printf("INSERT INTO audit_log (%s)", columns);
    sql_insert_rows(sql, head, SETTLE_STARTED, all, values->len / COLUMNS, COLUMNS);
    return damaged;
}

void audit_log_add(Sql *sql, const AuditRecord *record) {
    g_autoptr(GString) line = g_string_new(NULL);
    audit_line_write(line, record, NULL);
    if (audit_log_add_lines(sql, line->str, line->len))
        sql_fail(sql, STORE_ERROR_INVALID, "its audit record is malformed");
}

static bool store_as(Store *store, AuditRecord record, const char *outcome, GError **error) {
    record.outcome = outcome;
    g_autoptr(Sql) sql = store_write(store);
    audit_log_add(sql, &record);
    return sql_finish(sql, error);
}

bool audit_log_begin(Store *store, const AuditRecord *record, GError **error) {
    return store_as(store, *record, AUDIT_STARTED, error);
}

void audit_log_settle(Store *store, const AuditRecord *record, bool done) {
    g_autoptr(GError) error = NULL;
    if (!store_as(store, *record, done ? "ok" : "failed", &error))
        log_warn("the outcome of %s is not in the audit log: %s", record->action, error->message);
}

bool audit_log_expire(Sql *sql, const char *project, gint64 retention, gint64 now) {
    sql_exec(sql,
             "INSERT INTO audit_retention (project, micros, stated_at) VALUES (?1, ?2, ?3)"
             " ON CONFLICT (project) DO UPDATE SET micros = ?2, stated_at = ?3",
             SQL_TEXT(project), SQL_INT(retention), SQL_INT(now));
    sql_exec(sql, "DELETE FROM audit_retention WHERE stated_at < ?1", SQL_INT(now - RETENTION_BINDS_FOR));
    gint64 cutoff = now - sql_query_int(sql, "SELECT MAX(micros) FROM audit_retention");
    return sql_exec(sql,
                    "DELETE FROM audit_log WHERE id IN (SELECT id FROM"
                    " (SELECT id, at FROM audit_log ORDER BY seq LIMIT ?1) AS oldest WHERE at < ?2)",
                    SQL_INT(ROWS_EXPIRED), SQL_INT(cutoff)) < ROWS_EXPIRED / 2;
}

void audit_page_clear(AuditPage *self) {
    g_clear_pointer(&self->records, g_ptr_array_unref);
}

typedef struct {
    GString *text;
    GArray *values;
} Select;

/* Each '?' of `condition` stands for `value`. */
static void narrow(Select *select, const char *condition, SqlValue value) {
    if (!value.data && !value.integer)
        return;
    g_array_append_val(select->values, value);
    g_string_append(select->text, " AND ");
    for (const char *p = condition; *p; p++)
        if (*p == '?')
            g_string_append_printf(select->text, "?%u", select->values->len);
        else
            g_string_append_c(select->text, *p);
}

#define IS_OR_GOES_ON(column) "substr(" column " || '.', 1, length(?) + 1) = ? || '.'"

static void write_conditions(Select *select, const AuditQuery *query) {
    narrow(select, "actor = ?", SQL_TEXT(query->actor));
    narrow(select, "token_id = ?", SQL_TEXT(query->token_id));
    narrow(select, "outcome = ?", SQL_TEXT(query->outcome));
    narrow(select, IS_OR_GOES_ON("action"), SQL_TEXT(query->action));
    narrow(select, IS_OR_GOES_ON("target"), SQL_TEXT(query->target));
    narrow(select, "at >= ?", SQL_INT(query->since));
    narrow(select, "at < ?", SQL_INT(query->until));
    /* One lower bound, since SQLite would seek by either of two. */
    narrow(select, "seq > ?", SQL_INT(MAX(query->after, query->since - 1)));
    narrow(select, "seq < ?", SQL_INT(query->before));
    if (query->action && !g_str_equal(query->action, "call"))
        g_string_append(select->text, " AND action <> 'call'"); /* which has an index */
}

static void write_time(GString *out, gint64 micros) {
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(micros / G_USEC_PER_SEC);
    g_autofree char *whole = second ? g_date_time_format(second, "%Y-%m-%dT%H:%M:%S") : NULL;
    g_autofree char *text = whole ? g_strdup_printf("%s.%06dZ", whole, (int)(micros % G_USEC_PER_SEC)) : NULL;
    write_string(out, "time", text);
}

static void write_json_column(GString *out, SqlRows *row, Column column) {
    const char *text = sql_text(row, (int)column);
    Span value;
    if (text && span_parse(text, strlen(text), &value, NULL))
        write_span(out, names[column], value);
}

static GString *describe(SqlRows *row, const char *project) {
    GString *out = g_string_new("{");
    write_string(out, names[ID], sql_text(row, ID));
    write_int(out, names[SEQ], sql_int(row, SEQ));
    write_time(out, sql_int(row, AT));
    for (Column column = ACTION; column <= REASON; column++)
        write_string(out, names[column], sql_text(row, (int)column));
    if (sql_int(row, MICROS))
        write_double(out, "duration_ms", (double)sql_int(row, MICROS) / 1e3);
    write_json_column(out, row, DETAILS);
    if (!project || g_strcmp0(project, sql_text(row, PROJECT)) == 0)
        write_json_column(out, row, ARGUMENTS);
    write_object_end(out);
    return out;
}

bool audit_log_read(Store *store, const AuditQuery *query, AuditPage *page, GError **error) {
    g_autofree char *columns = column_list();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(SqlValue));
    g_string_printf(text, "SELECT %s FROM audit_log WHERE 1 = 1", columns);
    write_conditions(&(Select){text, values}, query);
    g_string_append_printf(text, " ORDER BY seq %s LIMIT %u", query->newest_first ? "DESC" : "ASC",
                           query->limit + 1);

    *page = (AuditPage){.records = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(Sql) sql = store_read(store);
    g_autoptr(SqlRows) rows = sql_query_values(sql, text->str, (SqlValue *)(void *)values->data, values->len);
    for (size_t bytes = 0; sql_next(rows);) {
        page->more = page->records->len == query->limit || bytes >= MAX_PAGE_BYTES;
        if (page->more)
            break;
        GString *record = describe(rows, query->project);
        bytes += record->len;
        g_ptr_array_add(page->records, g_string_free(record, FALSE));
        page->last_seq = sql_int(rows, SEQ);
    }
    return sql_finish(sql, error);
}
