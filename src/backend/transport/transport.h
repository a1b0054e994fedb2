/* transport.h: carries messages to one backend, and delivers what comes back to a PendingCalls.
 *
 * Ownership: borrows all of its TransportSetup, which outlives it.
 * Threads:   any, but for `free`, which comes last and never from a PendingCalls callback. */
#pragma once
#include "backend/oauth/grant_cache.h"
#include "backend/transport/pending_calls.h"
#include "backend/transport/stderr_tail.h"

typedef struct {
    gint64 id;     /* of a request, else 0 */
    GString *line; /* the transport takes it */
    GStrv headers; /* the same; NULL on stdio */
    /* Of a notification: until when to wait for it to arrive, so that later messages follow it. 0: don't. */
    Deadline wait;
} Outgoing;

typedef struct Transport Transport;
typedef struct {
    /* Does not block. A request's failure goes to the PendingCalls. */
    void (*send)(Transport *self, Outgoing message);
    /* Nobody waits for this request any more. True if it is certain that the backend never got it. */
    bool (*withdraw)(Transport *self, gint64 id);
    /* Starts taking unsolicited messages: with a `subscriptions/listen` request, or with no line in the
     * legacy era. */
    void (*listen)(Transport *self, Outgoing subscription);
    void (*free)(Transport *self);
    /* Optional. Lets the thread that has just sent this request read a quick reply itself. Takes 1 ms at
     * most. */
    void (*read_inline)(Transport *self, gint64 id);
} TransportOps;

struct Transport {
    const TransportOps *ops;
};

typedef struct {
    const ServerSpec *spec;
    const char *user; /* whose sign-in to use; NULL for the shared one */
    GrantCache *sign_ins;
    StderrTail *tail;
    PendingCalls *pending;
} TransportSetup;

Transport *stdio_transport_new(const TransportSetup *setup, GError **error);
Transport *streamable_transport_new(const TransportSetup *setup);
/* HTTP+SSE. Waits for the stream's `endpoint` event. */
Transport *sse_transport_new(const TransportSetup *setup, Deadline deadline, Cancel *cancel, GError **error);

void outgoing_clear(Outgoing *self);
