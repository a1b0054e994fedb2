/* batch.h: what a host sent in one line or one POST: a message, or a batch of them. Both transports hand
 * theirs over here, and send back the one line that results.
 *
 * Threads: one at a time. Opening never waits for a backend or a model; answering may. */
#pragma once
#include "mcp/inflight.h"
#include "protocol/frame.h"

typedef struct Envelope Envelope;

/* Acts at once on notifications and responses, and puts requests in flight, where a cancellation that
 * follows finds them. */
Envelope *envelope_open(Hub *hub, const Peer *peer, Frame *frame);
void envelope_free(Envelope *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Envelope, envelope_free)

/* Whether any request is in flight. If none is, envelope_answer returns at once. */
bool envelope_has_work(const Envelope *self);
/* The request, if it is a lone one for this method. */
const HostRequest *envelope_request(const Envelope *self, const char *method);

/* Runs the requests; call it once. NULL if there is nothing to send. `status` (may be NULL) is for HTTP. */
GString *envelope_answer(Envelope *self, int *status);
