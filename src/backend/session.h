/* session.h: an MCP session with one backend, in whichever revision it speaks.
 *
 * Ownership: borrows what its setup names.
 * Threads:   one thread opens it, and then any number make calls. It is freed after the last has returned,
 *            and never from one of its own callbacks. */
#pragma once
#include "backend/context/sole_host.h"
#include "backend/context/wants.h"
#include "backend/transport/transport.h"
#include "backend/warm_up.h"
#include "protocol/revision.h"

typedef struct BackendSession BackendSession;

typedef struct {
    void (*tools_changed)(void *data);
    void (*closed)(const GError *cause, void *data);
    void (*refused)(Want want, void *data); /* must not block */
    void *data;
    SoleHost *host; /* or NULL */
    bool exposed;   /* a host may be shown its tools, and so draw their MCP Apps */
} SessionOwner;

/* context/roots.h's own. */
typedef struct {
    RootsWatch watch;
    atomic_bool begun, had_time_to_ask;
    atomic_uint given, applied; /* versions; 0 if the backend has never asked */
} SessionRoots;

struct BackendSession {
    TransportSetup setup;
    SessionOwner owner;
    TransportKind kind;
    _Atomic(Transport *) transport;
    atomic_int changes; /* how often it has said that its tools changed */
    WarmUp warm_up;
    SessionRoots roots;
    /* Fixed once it is open. */
    _Atomic Revision revision;
    char *instructions, *capabilities, *server_info;
};

/* Has no transport yet: handshake.h gives it one. */
BackendSession *session_new(const TransportSetup *setup, const SessionOwner *owner, TransportKind kind);
void session_free(BackendSession *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BackendSession, session_free)

typedef struct {
    FailureScope scope;
    int http_status;
    bool continued; /* an earlier round of the call was answered, so it must never start over */
} Failure;

/* One request and its response. Each progress notification gives it `seconds` more. Errors are as for
 * backends_call, but not yet masked. */
Message *session_request(BackendSession *self, const Call *call, double seconds, Failure *failure,
                         GError **error);
/* The same, through any rounds of `input_required` that the host cannot take itself. */
Message *session_call(BackendSession *self, const Call *call, double seconds, Failure *failure,
                      GError **error);

/* Writes the `extensions` of our capabilities, if we relay any. */
void session_write_extensions(const BackendSession *self, GString *out);
/* A message of ours, with the `_meta` and headers that the revision wants. An `id` of 0 is a notification,
 * and a NULL `call` gives the headers alone. */
Outgoing session_encode_request(const BackendSession *self, const Call *call, gint64 id);
