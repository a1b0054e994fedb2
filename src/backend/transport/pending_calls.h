/* pending_calls.h: hands what a backend sends to the call that it belongs to. Every transport delivers here.
 *
 * A request's id is also its progress token. Ids are never reused, so a late reply finds nobody.
 *
 * Threads: any. The callbacks run on the delivering thread, with no lock held. */
#pragma once
#include "backend/call.h"
#include "config/spec.h"
#include "protocol/frame.h"

typedef struct Mailbox Mailbox;

typedef struct {
    /* A notification other than progress, or a request that no call could take. Borrowed. */
    void (*stray)(const Message *message, void *data);
    void (*closed)(const GError *cause, void *data); /* once */
    void *data;
} MailboxOwner;

/* Why a request got no response, beyond its GError. */
typedef enum {
    TROUBLE_CALL,      /* this call alone: the backend is there */
    TROUBLE_TRANSPORT, /* the backend is down, though the session may work again */
    TROUBLE_SESSION,   /* the session is over, and a new handshake may mend that */
} Trouble;

/* One request in flight, on its caller's stack. Set `host` (NULL if it is our own), and zero the rest. */
typedef struct {
    const HostLink *host;
    gint64 id;
    Trouble trouble;
    int http_status; /* if it failed by one */

    Mailbox *mailbox;
    pthread_cond_t arrived;
    GQueue messages;
    GError *error;
    bool settled;
} Waiter;

Mailbox *mailbox_new(const ServerSpec *spec, const MailboxOwner *owner); /* borrows `spec` */
void mailbox_free(Mailbox *self);

gint64 mailbox_next_id(Mailbox *self);
bool mailbox_enter(Mailbox *self, Waiter *waiter, GError **error); /* fails once it is closed */
void mailbox_leave(Waiter *waiter);
/* The next progress notification, request or, last, the response. */
Message *mailbox_wait(Waiter *waiter, Deadline deadline, Cancel *cancel, GError **error);

/* `related` is the id of the request on whose stream it came, or 0. */
void mailbox_deliver(Mailbox *self, Frame *frame, gint64 related);
bool mailbox_awaits(Mailbox *self, gint64 id);
bool mailbox_awaits_only(Mailbox *self, gint64 id); /* and no other request is in flight */
/* Does nothing if that request has been answered. */
void mailbox_fail(Mailbox *self, gint64 id, const GError *error, Trouble trouble, int http_status);
/* Fails every request in flight as SB_ERROR_BROKEN, and all later ones as SB_ERROR_UNAVAILABLE. */
void mailbox_close(Mailbox *self, const char *cause);
bool mailbox_is_closed(Mailbox *self);
