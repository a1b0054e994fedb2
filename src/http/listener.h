/* listener.h: the HTTP server, with a thread for each connection.
 *
 * Ownership: borrows the Service, and is freed before it. */
#pragma once
#include "http/request.h"

#define DEFAULT_CLIENT_SECONDS 30

typedef struct Listener Listener;

typedef struct {
    const char *address;        /* see bind.h */
    const Route *const *tables; /* NULL-terminated; NULL for every route */
    double client_seconds;      /* how long a client may dawdle; 0 for the default */
} ListenerOptions;

/* Requests are accepted once this returns. The admin token is read from ROUTER_ADMIN_TOKEN. */
Listener *listener_start(Service *service, const ListenerOptions *options, GError **error);
/* "http://127.0.0.1:7700" */
const char *listener_url(const Listener *self);
int listener_port(const Listener *self);
bool listener_on_loopback(const Listener *self);
/* Stops accepting, and waits for the requests in flight until the deadline or `hurry` (may be NULL). */
void listener_drain(Listener *self, Deadline deadline, Cancel *hurry);
/* Requests still in flight are cancelled, and answered with an error. */
void listener_free(Listener *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, listener_free)
