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
 * - The same holds for an Expected. It takes the first response, and is not listed from then on, so whoever
 *   is told DELIVERED_HERE knows that the response was taken.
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

/* As share_take, under the current settings. */
bool request_table_take_share(RequestTable *self, Share *share, const Identity *identity, bool lasting,
                              GError **error);
/* Refuses the request past a limit, or after request_table_abort. */
bool request_table_enter(RequestTable *self, HostRequest *request);
void request_table_leave(RequestTable *self, HostRequest *request); /* if it is in flight */

/* A response that some thread waits for. Declare it `g_auto(Expected) e = {0}`, ahead of any watch that
 * leads to `settled`. */
typedef struct {
    Cancel settled; /* by the response, or by whatever else should end the wait */
    /* The table's own. */
    RequestTable *table;
    char *key;
    Message *response;
} Expected;

/* Call it before sending whatever is to be answered, since the answer may come at once. */
void request_table_expect(RequestTable *self, Expected *expected, const char *conversation, const char *id);
/* Once. The caller frees the response. NULL at the deadline, or if it was settled without one. */
Message *expected_wait(Expected *self, Deadline deadline);
void expected_clear(Expected *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Expected, expected_clear)

typedef enum { DELIVERED_NOWHERE, DELIVERED_HERE, PASSED_TO_REPLICAS } Destination;
/* Acts on a notification or a response. `conversation` may be NULL. */
Destination request_table_deliver(RequestTable *self, const char *conversation, const Message *message);

/* Shutdown. Closing ends what would wait for ever: subscriptions and questions. Aborting cancels the rest. */
void request_table_close(RequestTable *self);
Cancel *request_table_closing(RequestTable *self);
void request_table_abort(RequestTable *self);
Cancel *request_table_aborting(RequestTable *self);
