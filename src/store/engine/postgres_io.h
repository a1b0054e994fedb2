/* postgres_io.h: libpq with deadlines, and with errors that tell an outage from a refusal.
 *
 * Threads: one thread at a time uses a connection. */
#pragma once
#include "store/store.h"

#include <libpq-fe.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

PGconn *postgres_io_open(const char *url, GError **error);

/* The last result of what a PQsend function, which returned `sent`, has just sent. After
 * STORE_ERROR_UNAVAILABLE the connection is only good for closing. */
PGresult *postgres_io_result(PGconn *link, int sent, int timeout_ms, GError **error);
