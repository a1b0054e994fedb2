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

/* A connection is in one of three states, and each call ends the one before. `exchange` is borrowed till
 * then. Idle: it is closed at the deadline. */
void connection_await_client(HttpConnection *self, Deadline deadline);
/* The client is sending the request or taking the reply, and must keep up the exchange's Pace. */
void connection_transfer(HttpConnection *self, WebExchange *exchange);
/* The handler runs, for as long as it needs. */
void connection_handle(HttpConnection *self, WebExchange *exchange);
