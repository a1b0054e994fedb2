/* request.h: one MCP request of a host, from its admission to its answer.
 *
 * Threads: one at a time owns it. While it is in flight the RequestTable reaches the fields marked as its
 * own. */
#pragma once
#include "auth/quotas.h"
#include "mcp/budget.h"
#include "protocol/revision.h"

typedef struct RequestTable RequestTable;

/* What a legacy handshake settled. */
typedef struct {
    Revision revision;            /* REVISION_UNKNOWN if there was none */
    bool takes_forms, takes_urls; /* the kinds of elicitation */
    bool draws_apps;              /* MCP Apps */
} HostSession;

/* What becomes of a message for a host that has stopped reading. */
typedef enum { SEND_OR_WAIT, SEND_OR_DROP } SendMode;

/* A host, as its transport knows it. Its pointers outlive the request. */
typedef struct {
    const Identity *identity;
    HostSession session;
    /* Names the host's space of request ids, for later messages that refer to one. NULL if it has none. */
    const char *conversation;
    const void *origin; /* see HostLink */
    bool hears_changes; /* a legacy host that can be sent notifications unasked */
    Cancel *hangup;     /* or NULL */
    /* Sends a message ahead of the answer; false if it was not sent. NULL if the host can take none. */
    bool (*send)(const GString *line, SendMode mode, void *data);
    /* Sends the answer, and ends the exchange as the host sees it, while the request goes on. */
    void (*answer_early)(const GString *line, void *data);
    /* Is shown each request and notification before it is acted on. May be NULL. */
    void (*overhear)(const Message *message, void *data);
    const char *(*header)(const char *name, void *data); /* NULL on stdio */
    void *data;
} Peer;

/* NULL if absent, as every header is on stdio. */
const char *peer_header(const Peer *self, const char *name);

typedef struct Parking Parking; /* parking.h */

typedef struct {
    RequestTable *requests;
    Service *service;
    Peer peer;
    Message *message;
    Span meta;
    Revision revision;
    GString *refusal; /* the error response, once it has failed */
    int status;       /* the HTTP status that goes with it */
    CancelWatch hangup;
    Parking *parking; /* or NULL */

    /* The RequestTable's own. */
    GList link;
    bool in_flight, lasting; /* the latter is a subscription */
    Reservation memory;
    Share share;
    Cancel cancel;
    atomic_bool withdrawn;      /* cancelled by its host, so it gets no answer */
    atomic_bool answered_early; /* it is parked, and its id is the host's to use again */
} HostRequest;

/* Takes `message`. */
HostRequest *request_new(RequestTable *requests, Service *service, const Peer *peer, Message *message);
void request_free(HostRequest *self); /* once it has left its table */

Span request_param(const HostRequest *self, const char *name);
bool request_is_modern(const HostRequest *self);
/* Each sets the refusal and returns false. The first goes with HTTP status 200. */
bool request_fail(HostRequest *self, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool request_reject(HostRequest *self, int status, int code, const char *text, Span data);
/* Writes the members that the modern era wants in a result of our own. */
void request_stamp(const HostRequest *self, GString *result);
/* host_link.c. The ways back to the host, for a call to a backend. Borrows the request. */
HostLink request_link(HostRequest *request);

void host_session_read_capabilities(HostSession *self, Span capabilities);
bool capabilities_have_roots(Span capabilities);
