/* connections.h: the open HTTP connections, and one thread that sweeps them. It drops clients that are too
 * slow, notices those that hung up while their handler blocks, and keeps quiet streams alive.
 *
 * libmicrohttpd's own timeout is of inactivity alone, so a client that trickles bytes would never meet it.
 *
 * Threads: any. Lock order: the list, a HttpConnection, then whatever its exchange's Cancel wakes. */
#pragma once
#include "http/exchange.h"

typedef struct Connections Connections;
typedef struct HttpConnection HttpConnection;

Connections *connections_new(GError **error);
void connections_free(Connections *self); /* once all are removed */

HttpConnection *connections_add(Connections *self, int socket, Deadline deadline);
void connections_remove(Connections *self, HttpConnection *connection); /* before its socket is closed */
/* Requests `hangup` of every exchange that is being handled. */
void connections_hang_up(Connections *self);
/* Whether one was accepted just now, and its first request is still to be read. */
bool connections_any_new(Connections *self);

/* The client has until then to do its part: to send a request, or to take a reply. */
void connection_await_client(HttpConnection *self, Deadline deadline);
/* Until the next connection_await_client there is no deadline, and the sweeper looks after `exchange`. */
void connection_handle(HttpConnection *self, WebExchange *exchange);
