/* request_table.h: the requests in flight in this process, so that a host's later message (a cancellation, or
 * its answer to a question) and a shutdown can reach them.
 *
 * Ownership: borrows the Service. Free it after the last request has left.
 * Threads:   any.
 *
 * Invariants:
 * - A request is listed, counted and charged to the Budget exactly while it is `in_flight`.
 * - Another thread reaches a request only under the table's lock, so once it has left, its owner may free it.
 * - Requests are therefore cancelled under that lock: nothing that a Cancel wakes may call the table.
 * - A request has at most one question open, which takes the first answer and no other.
 * - The table is open, then closed, then aborted, and never goes back. Nothing enters an aborted one. */
#pragma once
#include "mcp/request.h"

/* With `replicated`, a message for a request that is not here is passed to the store's other processes. */
RequestTable *request_table_new(Service *service, bool replicated);
void request_table_free(RequestTable *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RequestTable, request_table_free)

Service *request_table_service(const RequestTable *self);
Budget *request_table_budget(RequestTable *self);
gint64 request_table_started_at(const RequestTable *self); /* on the monotonic clock */

/* Refuses the request past a limit, or after request_table_abort. */
bool request_table_enter(RequestTable *self, HostRequest *request);
void request_table_leave(RequestTable *self, HostRequest *request); /* if it is in flight */

/* Acts on a host's notification or response. `conversation` may be NULL. */
void request_table_deliver(RequestTable *self, const char *conversation, const Message *message);
/* Sends a request to a legacy host, and waits for its response. */
Message *request_table_ask(RequestTable *self, HostRequest *request, const char *method, Span params,
                           Deadline deadline, GError **error);

/* Shutdown. Closing ends what would wait for ever: subscriptions and questions. Aborting cancels the rest. */
void request_table_close(RequestTable *self);
Cancel *request_table_closing(RequestTable *self);
void request_table_abort(RequestTable *self);
