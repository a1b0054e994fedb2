#include "store/engine/postgres_io.h"

#include "store/engine/engine.h"

#include <poll.h>
#include <string.h>

static const char *option_value(const PQconninfoOption *options, const char *keyword) {
    for (; options->keyword; options++)
        if (g_str_equal(options->keyword, keyword) && options->val)
            return options->val;
    return "";
}

char *postgres_describe(const char *url, GError **error) {
    bool is_url = g_str_has_prefix(url, "postgresql://") || g_str_has_prefix(url, "postgres://");
    /* libpq's own complaints quote the URL, password and all. */
    PQconninfoOption *options = is_url ? PQconninfoParse(url, NULL) : NULL;
    char *description = NULL;
    if (options) {
        const char *port = option_value(options, "port");
        description = g_strdup_printf("postgresql://%s%s%s/%s", option_value(options, "host"),
                                      *port ? ":" : "", port, option_value(options, "dbname"));
        PQconninfoFree(options);
    }
    /* A bare @ or / in a password spills the rest of it into the host or the database's name. */
    if (description && !strchr(description, '@'))
        return description;
    g_free(description);
    g_set_error_literal(error, STORE_ERROR, STORE_ERROR_INVALID,
                        "the store's URL must look like postgresql://USER:PASSWORD@HOST:PORT/"
                        "DATABASE, with any @, / or % in the password percent-encoded");
    return NULL;
}

static void set_error(GError **error, StoreError code, const char *message) {
    g_set_error(error, STORE_ERROR, (int)code, "%.*s", (int)strcspn(message, "\n"), message);
}

static void ignore_notice(void *data G_GNUC_UNUSED, const char *message G_GNUC_UNUSED) {
}

PGconn *postgres_io_open(const char *url, GError **error) {
    /* The URL comes last, so that its own parameters override these. */
    const char *const keywords[] = {"connect_timeout", "keepalives_idle", "application_name",
                                    "client_encoding", "dbname",          NULL};
    const char *const values[] = {"3", "30", "switchboard", "UTF8", url, NULL};
    PGconn *link = PQconnectdbParams(keywords, values, 1);
    if (PQstatus(link) != CONNECTION_OK || PQsetnonblocking(link, 1) != 0) {
        set_error(error, STORE_ERROR_UNAVAILABLE, PQerrorMessage(link));
        PQfinish(link);
        return NULL;
    }
    PQsetNoticeProcessor(link, ignore_notice, NULL);
    return link;
}

/* Sends and receives until PQgetResult would not block. */
static bool await_result(PGconn *link, gint64 deadline, GError **error) {
    for (;;) {
        int unsent = PQflush(link);
        if (unsent == 0 && !PQisBusy(link))
            return true;
        gint64 left_ms = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        if (left_ms <= 0) {
            set_error(error, STORE_ERROR_UNAVAILABLE, "the server did not answer in time");
            return false;
        }
        struct pollfd socket = {.fd = PQsocket(link), .events = unsent ? POLLIN | POLLOUT : POLLIN};
        if (unsent >= 0)
            poll(&socket, 1, (int)left_ms);
        if (unsent < 0 || !PQconsumeInput(link)) {
            set_error(error, STORE_ERROR_UNAVAILABLE, PQerrorMessage(link));
            return false;
        }
    }
}

static StoreError classify(const char *state) {
    /* No state means that libpq itself failed. Then come a lost connection, a shutdown, and a
     * primary that has become a standby: reconnecting may cure each. */
    if (!state || g_str_has_prefix(state, "08") || g_str_has_prefix(state, "57P") ||
        g_str_equal(state, "25006"))
        return STORE_ERROR_UNAVAILABLE;
    /* A full disk, and a role that has lost its rights. */
    if (g_str_equal(state, "53100") || g_str_equal(state, "42501"))
        return STORE_ERROR_UNWRITABLE;
    return g_str_equal(state, "55P03") ? STORE_ERROR_BUSY : STORE_ERROR_FAILED;
}

PGresult *postgres_io_result(PGconn *link, int sent, int timeout_ms, GError **error) {
    if (!sent) {
        set_error(error, STORE_ERROR_UNAVAILABLE, PQerrorMessage(link));
        return NULL;
    }
    gint64 deadline = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;
    g_autoptr(PGresult) last = NULL;
    for (;;) {
        if (!await_result(link, deadline, error))
            return NULL;
        PGresult *result = PQgetResult(link);
        if (!result)
            break;
        PQclear(last);
        last = result;
    }
    if (PQresultStatus(last) != PGRES_FATAL_ERROR)
        return g_steal_pointer(&last);
    /* Only the primary message: the detail quotes the values of rows. */
    const char *message = PQresultErrorField(last, PG_DIAG_MESSAGE_PRIMARY);
    set_error(error, classify(PQresultErrorField(last, PG_DIAG_SQLSTATE)),
              message ? message : PQerrorMessage(link));
    return NULL;
}
