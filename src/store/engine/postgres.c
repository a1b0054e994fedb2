/* postgres.c: the Engine for PostgreSQL.
 *
 * All tables live in the schema `switchboard`, so that code which visits every table never meets
 * another application's. */
#include "store/engine/engine.h"
#include "store/engine/postgres_io.h"

#include <poll.h>
#include <string.h>

enum { MAX_CACHED_STATEMENTS = 200, LISTEN_RECHECK_MS = 5000 };

/* From the catalog pg_type. Clients have no header for them, but they never change. */
enum {
    OID_UNKNOWN = 0,
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_NUMERIC = 1700,
};

typedef struct {
    DbConnection base;
    PGconn *link;
    GHashTable *prepared; /* SQL text and parameter types -> statement name */
    bool listening;
} Postgres;

struct Cursor {
    PGresult *result;
    int row;
    GPtrArray *blobs; /* decoded from the current row */
};

/* libpq's parallel arrays. Every value travels in binary, where nothing needs quoting. */
typedef struct {
    Oid *types;
    const char **data;
    int *lengths;
    int *formats;
    guint64 *numbers; /* big-endian */
} Parameters;

static void parameters_clear(Parameters *self) {
    g_free(self->types);
    g_free((void *)self->data);
    g_free(self->lengths);
    g_free(self->formats);
    g_free(self->numbers);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parameters, parameters_clear)

static void parameters_set(Parameters *self, size_t i, const SqlValue *value) {
    static const Oid oids[] = {
        [SQL_TYPE_NULL] = OID_UNKNOWN, [SQL_TYPE_INT] = OID_INT8,   [SQL_TYPE_REAL] = OID_FLOAT8,
        [SQL_TYPE_TEXT] = OID_TEXT,    [SQL_TYPE_BLOB] = OID_BYTEA,
    };
    self->types[i] = oids[value->type];
    self->formats[i] = 1;
    if (value->type == SQL_TYPE_INT || value->type == SQL_TYPE_REAL) {
        guint64 bits = (guint64)value->integer;
        if (value->type == SQL_TYPE_REAL)
            memcpy(&bits, &value->real, sizeof bits);
        self->numbers[i] = GUINT64_TO_BE(bits);
        self->data[i] = (const char *)&self->numbers[i];
        self->lengths[i] = sizeof bits;
    } else if (value->data) {
        self->data[i] = value->data;
        self->lengths[i] = (int)(value->type == SQL_TYPE_TEXT ? strlen(value->data) : value->size);
    }
}

static Parameters parameters_new(const SqlValue *values, size_t count) {
    Parameters self = {g_new0(Oid, count), g_new0(const char *, count), g_new0(int, count),
                       g_new0(int, count), g_new0(guint64, count)};
    for (size_t i = 0; i < count; i++)
        parameters_set(&self, i, &values[i]);
    return self;
}

static bool command(Postgres *self, const char *text, int timeout_ms, GError **error) {
    g_autoptr(PGresult) result =
        postgres_io_result(self->link, PQsendQuery(self->link, text), timeout_ms, error);
    return result != NULL;
}

static bool pg_script(DbConnection *base, const char *statements, GError **error) {
    g_autofree char *text = dialect_translate(DIALECT_POSTGRES, statements);
    return command((Postgres *)base, text, base->timeout_ms, error);
}

static void pg_close(DbConnection *base) {
    Postgres *self = (Postgres *)base;
    PQfinish(self->link);
    g_hash_table_destroy(self->prepared);
    g_free(self);
}

static DbConnection *pg_connect(const char *url, GError **error) {
    PGconn *link = postgres_io_open(url, error);
    if (!link)
        return NULL;
    Postgres *self = g_new0(Postgres, 1);
    self->base.engine = &postgres_engine;
    self->link = link;
    self->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    /* The keepalives free the locks of a replica whose machine has vanished. */
    if (command(self,
                "SET search_path = switchboard; SET extra_float_digits = 3;"
                "SET default_transaction_isolation = 'read committed';"
                "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;"
                "SET tcp_keepalives_count = 3",
                SQL_DEFAULT_WAIT_MS, error))
        return &self->base;
    pg_close(&self->base);
    return NULL;
}

/* A server that stopped has left a last message, and then the end of the stream. */
static bool pg_is_usable(DbConnection *base) {
    PGconn *link = ((Postgres *)base)->link;
    struct pollfd socket = {.fd = PQsocket(link), .events = POLLIN};
    while (poll(&socket, 1, 0) > 0)
        if (!PQconsumeInput(link))
            return false;
    return PQstatus(link) == CONNECTION_OK;
}

static bool pg_begin(DbConnection *base, TransactionMode mode, int wait_ms, GError **error) {
    if (mode == TRANSACTION_READ)
        return true;
    if (mode == TRANSACTION_SNAPSHOT)
        return pg_script(base, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", error);
    /* Writers take turns, as in SQLite. SERIALIZABLE would let them overlap, but then every caller
     * would need a retry loop. The idle timeout evicts a writer that has frozen. */
    g_autofree char *text = g_strdup_printf("BEGIN; SET LOCAL lock_timeout = %d;"
                                            "SET LOCAL idle_in_transaction_session_timeout = '60s';"
                                            "SELECT pg_advisory_xact_lock(hashtext('switchboard'), 0)",
                                            MAX(wait_ms, 1));
    return command((Postgres *)base, text, wait_ms + base->timeout_ms, error);
}

static bool pg_end(DbConnection *base, bool commit, GError **error) {
    return command((Postgres *)base, commit ? "COMMIT" : "ROLLBACK", base->timeout_ms, error);
}

/* Returns the statement's name. With the cache full it is "", which the next statement replaces. */
static const char *prepare(Postgres *self, const char *text, const Oid *types, size_t count, GError **error) {
    g_autoptr(GString) key = g_string_new(text);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(key, " %u", types[i]);
    const char *known = g_hash_table_lookup(self->prepared, key->str);
    if (known)
        return known;

    guint cached = g_hash_table_size(self->prepared);
    g_autofree char *name = cached < MAX_CACHED_STATEMENTS ? g_strdup_printf("s%u", cached) : NULL;
    g_autofree char *translated = dialect_translate(DIALECT_POSTGRES, text);
    int sent = PQsendPrepare(self->link, name ? name : "", translated, (int)count, types);
    g_autoptr(PGresult) result = postgres_io_result(self->link, sent, self->base.timeout_ms, error);
    if (!result)
        return NULL;
    if (!name)
        return "";
    g_hash_table_insert(self->prepared, g_strdup(key->str), name);
    return g_steal_pointer(&name);
}

static Cursor *pg_run(DbConnection *base, const char *text, const SqlValue *values, size_t count,
                      GError **error) {
    Postgres *self = (Postgres *)base;
    g_auto(Parameters) parameters = parameters_new(values, count);
    const char *name = prepare(self, text, parameters.types, count, error);
    if (!name)
        return NULL;
    int sent = PQsendQueryPrepared(self->link, name, (int)count, parameters.data, parameters.lengths,
                                   parameters.formats, 0);
    PGresult *result = postgres_io_result(self->link, sent, base->timeout_ms, error);
    if (!result)
        return NULL;
    Cursor *cursor = g_new0(Cursor, 1);
    *cursor = (Cursor){result, -1, g_ptr_array_new_with_free_func(PQfreemem)};
    return cursor;
}

static bool pg_next(Cursor *cursor, GError **error G_GNUC_UNUSED) {
    g_ptr_array_set_size(cursor->blobs, 0);
    return ++cursor->row < PQntuples(cursor->result);
}

static SqlValue pg_value(Cursor *cursor, int column) {
    if (PQgetisnull(cursor->result, cursor->row, column))
        return SQL_NULL;
    const char *text = PQgetvalue(cursor->result, cursor->row, column);
    Oid type = PQftype(cursor->result, column);
    /* The SUM and AVG of integers are `numeric`. */
    if (type == OID_NUMERIC)
        type = strchr(text, '.') ? OID_FLOAT8 : OID_INT8;
    switch (type) {
    case OID_BOOL:
        return SQL_INT(*text == 't');
    case OID_INT2:
    case OID_INT4:
    case OID_INT8:
        return SQL_INT(g_ascii_strtoll(text, NULL, 10));
    case OID_FLOAT4:
    case OID_FLOAT8:
        return SQL_REAL(g_ascii_strtod(text, NULL));
    case OID_BYTEA: {
        size_t size = 0;
        unsigned char *bytes = PQunescapeBytea((const unsigned char *)text, &size);
        g_ptr_array_add(cursor->blobs, bytes);
        return SQL_BLOB(bytes, size);
    }
    default:
        return SQL_TEXT(text);
    }
}

static gint64 pg_changes(Cursor *cursor) {
    return g_ascii_strtoll(PQcmdTuples(cursor->result), NULL, 10);
}

static void pg_end_cursor(Cursor *cursor) {
    PQclear(cursor->result);
    g_ptr_array_free(cursor->blobs, TRUE);
    g_free(cursor);
}

static bool take_notices(PGconn *link) {
    bool any = false;
    for (PGnotify *notice = PQnotifies(link); notice; notice = PQnotifies(link)) {
        PQfreemem(notice);
        any = true;
    }
    return any;
}

static void pg_await_change(DbConnection *base, int stop_fd) {
    Postgres *self = (Postgres *)base;
    if (!self->listening) {
        self->listening = pg_script(base, "LISTEN switchboard", NULL);
        if (self->listening)
            return; /* something may have changed just before */
    }
    if (take_notices(self->link))
        return;
    struct pollfd fds[] = {{.fd = stop_fd, .events = POLLIN}, {.fd = PQsocket(self->link), .events = POLLIN}};
    poll(fds, G_N_ELEMENTS(fds), LISTEN_RECHECK_MS);
    if (PQconsumeInput(self->link))
        take_notices(self->link);
}

const Engine postgres_engine = {
    .connect = pg_connect,
    .close = pg_close,
    .is_usable = pg_is_usable,
    .begin = pg_begin,
    .end = pg_end,
    .script = pg_script,
    .run = pg_run,
    .next = pg_next,
    .value = pg_value,
    .changes = pg_changes,
    .end_cursor = pg_end_cursor,
    .await_change = pg_await_change,
    .announce = "NOTIFY switchboard",
    /* IF NOT EXISTS would demand the right to create schemas even where an operator has made it. */
    .prepare = "DO $$ BEGIN IF to_regnamespace('switchboard') IS NULL THEN"
               " CREATE SCHEMA switchboard; END IF; END $$",
    .list_columns = "SELECT t.relname, c.attname, c.atthasdef AND"
                    "  pg_get_serial_sequence(t.oid::regclass::text, c.attname) IS NOT NULL"
                    " FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid"
                    " JOIN pg_namespace n ON n.oid = t.relnamespace"
                    " WHERE n.nspname = 'switchboard' AND t.relkind = 'r'"
                    "  AND c.attnum > 0 AND NOT c.attisdropped ORDER BY t.relname, c.attnum",
};
