/* inflight.h: the requests in flight in this process, so that a host's later message (a cancellation, or its
 * answer to a question) and a shutdown can reach them.
 *
 * Ownership: borrows the Service. Free it after the last request has left.
 * Threads:   any. Its lock is taken before that of any Cancel. */
#pragma once
#include "mcp/request.h"

/* With `replicated`, a message for a request that is not here is passed to the store's other processes. */
RequestTable *inflight_new(Service *service, bool replicated);
void inflight_free(RequestTable *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RequestTable, inflight_free)

Service *inflight_service(const RequestTable *self);
gint64 inflight_started_at(const RequestTable *self); /* on the monotonic clock */

/* Refuses the request past a limit, or after inflight_abort. */
bool inflight_enter(RequestTable *self, HostRequest *request);
void inflight_leave(RequestTable *self, HostRequest *request);

/* Acts on a host's notification or response. `conversation` may be NULL. */
void inflight_deliver(RequestTable *self, const char *conversation, const Message *message);
/* Sends a request to a legacy host, and waits for its response. */
Message *inflight_ask(RequestTable *self, HostRequest *request, const char *method, Span params,
                      Deadline deadline, GError **error);

/* Shutdown. Closing ends what would wait for ever: subscriptions and questions. Aborting cancels the rest. */
void inflight_close(RequestTable *self);
Cancel *inflight_closing(RequestTable *self);
void inflight_abort(RequestTable *self);
