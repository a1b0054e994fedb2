/* batch.h: what a host sent in one line or one POST: a message, or a batch of them. Both transports hand
 * theirs over here, and send back the one line that results.
 *
 * Threads: one at a time. Opening never waits for a backend or a model; answering may. */
#pragma once
#include "mcp/request_table.h"
#include "protocol/frame.h"

typedef struct MessageBatch MessageBatch;

/* Acts at once on notifications and responses, and puts requests in flight, where a cancellation that
 * follows finds them. */
MessageBatch *message_batch_open(RequestTable *requests, const Peer *peer, Frame *frame);
void message_batch_free(MessageBatch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MessageBatch, message_batch_free)

/* Whether any request is in flight. If none is, message_batch_answer returns at once. */
bool message_batch_has_work(const MessageBatch *self);
/* The request, if it is a lone one for this method. */
const HostRequest *message_batch_request(const MessageBatch *self, const char *method);

/* Has the requests that are in flight answered with this error, instead of being run. */
void message_batch_refuse(MessageBatch *self, const char *text);
/* Runs the requests; call it once. NULL if there is nothing to send. The reply is charged to `memory`, which
 * the caller clears once the host has read it. `status` (may be NULL) is for HTTP. */
GString *message_batch_answer(MessageBatch *self, Reservation *memory, int *status);
/* What to send in place of a reply that was given up: errors which say that the requests have run. */
GString *message_batch_drop_replies(MessageBatch *self, const char *reason);
