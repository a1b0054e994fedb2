/* pending_calls.h: hands what a backend sends to the call that it belongs to. Every transport delivers here.
 *
 * Invariants:
 *  1. A call is WAITING, then SETTLED, then LEFT, and never goes back; a caller who gives up skips SETTLED.
 *     It is in the table from `enter` to `leave`, and only its own thread takes those two steps.
 *  2. It is settled once, by a response or by an error, and nothing is queued for it afterwards.
 *  3. An id is never reused, so a late reply finds nobody. It is also the call's progress token.
 *  4. Once the table is closed, no call in it is WAITING and none enters. So a call that could not enter was
 *     not sent, and one that the closing settled may have been.
 *
 * Threads: any. The callbacks run on the delivering thread, with no lock held. */
#pragma once
#include "backend/call.h"
#include "config/spec.h"

typedef struct PendingCalls PendingCalls;

typedef struct {
    /* A notification other than progress, or a request that no call could take. Borrowed. */
    void (*stray)(const Message *message, void *data);
    void (*closed)(const GError *cause, void *data); /* once */
    void (*send_barrier)(gint64 id, void *data); /* any harmless request; see pending_calls_fail_unnamed */
    void *data;
} PendingCallsOwner;

/* Why a request got no response, beyond its GError. */
typedef enum {
    FAILURE_CALL,      /* this call alone: the backend is there */
    FAILURE_TRANSPORT, /* the backend is down, though the session may work again */
    FAILURE_SESSION,   /* the session is over, and a new handshake may mend that */
} FailureScope;

/* One request in flight, on its caller's stack. Set `host` (NULL if it is our own), and zero the rest. */
typedef struct {
    const HostLink *host;
    gint64 id;
    FailureScope scope;
    int http_status; /* if it failed by one */

    PendingCalls *pending;
    pthread_cond_t arrived;
    GQueue messages;
    GError *error;
    bool suspect; /* it was waiting when a failure came that named no request */
    enum { CALL_WAITING, CALL_SETTLED, CALL_LEFT } state;
} PendingCall;

PendingCalls *pending_calls_new(const ServerSpec *spec, const PendingCallsOwner *owner); /* borrows `spec` */
void pending_calls_free(PendingCalls *self);

gint64 pending_calls_next_id(PendingCalls *self);
/* Gives the call its id. Fails once the table is closed. */
bool pending_calls_enter(PendingCalls *self, PendingCall *call, GError **error);
void pending_calls_leave(PendingCall *call);
/* The next progress notification, request or, last, the response. */
Message *pending_calls_wait(PendingCall *call, Deadline deadline, Cancel *cancel, GError **error);

/* Takes `message`. `related` is the id of the request on whose stream it came, or 0. */
void pending_calls_deliver(PendingCalls *self, Message *message, gint64 related);
/* Logs a fault in the backend's output, but only its first few. */
void pending_calls_log(PendingCalls *self, const char *what, const char *text);
bool pending_calls_awaits(PendingCalls *self, gint64 id);
bool pending_calls_awaits_only(PendingCalls *self, gint64 id); /* and no other request is in flight */
/* Does nothing if that request has been answered. */
void pending_calls_fail(PendingCalls *self, gint64 id, const GError *error, FailureScope scope,
                        int http_status);
/* For a reply that names no request, as an error with `"id": null` does. It fails the calls that were
 * waiting, but only once so many have been answered that the rest must be meant.
 *
 * It may also be a server's answer to a notice of ours. If one is outstanding, it is taken for that when
 * `about_notice` says so. Else a barrier is sent, a request that a server answers only after those before it
 * if it takes them in turn, and a call that is still waiting after that is meant. */
void pending_calls_fail_unnamed(PendingCalls *self, const GError *error, bool about_notice);
/* A message that needs no answer is about to be sent, on a stream where an answer could come anyway. */
void pending_calls_count_notice(PendingCalls *self);
/* Fails every request in flight as SB_ERROR_BROKEN, and all later ones as SB_ERROR_UNAVAILABLE. */
void pending_calls_close(PendingCalls *self, const char *cause);
bool pending_calls_is_closed(PendingCalls *self);
