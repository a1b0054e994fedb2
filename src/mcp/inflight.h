/* inflight.h: the requests in flight in this process, so that a host's later message (a cancellation, or its
 * answer to a question) and a shutdown can reach them.
 *
 * Ownership: borrows the Service. Free it after the last request has left.
 * Threads:   any. Its lock is taken before that of any Cancel. */
#pragma once
#include "mcp/request.h"

/* With `replicated`, a message for a request that is not here is passed to the store's other processes. */
Hub *hub_new(Service *service, bool replicated);
void hub_free(Hub *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hub, hub_free)

Service *hub_service(const Hub *self);
gint64 hub_started_at(const Hub *self); /* on the monotonic clock */

/* Refuses the request past a limit, or after hub_abort. */
bool hub_enter(Hub *self, HostRequest *request);
void hub_leave(Hub *self, HostRequest *request);

/* Acts on a host's notification or response. `conversation` may be NULL. */
void hub_deliver(Hub *self, const char *conversation, const Message *message);
/* Sends a request to a legacy host, and waits for its response. */
Message *hub_ask(Hub *self, HostRequest *request, const char *method, Span params, Deadline deadline,
                 GError **error);

/* Shutdown. Closing ends what would wait for ever: subscriptions and questions. Aborting cancels the rest. */
void hub_close(Hub *self);
Cancel *hub_closing(Hub *self);
void hub_abort(Hub *self);
