/* refusal.h: what an HTTP status other than 2xx says about the request that got it.
 *
 * A request is sent again only on proof that it was not dispatched. A status is no such proof: servers give
 * 400, 401 and 404 to a session, revision or token that they do not know, but also to a tool that ran and
 * failed. Nor is the body, since both kinds may carry the request's id and speak of a "session". So we ask
 * for the list of tools, with the same session, revision and token. If that harmless request is refused in
 * the same words, the refusal came from a layer in front of the tools.
 *
 * Threads: any; calls block. */
#pragma once
#include "backend/transport/transport.h"
#include "base/http_client.h"

/* Borrows everything. */
typedef struct {
    const TransportSetup *setup;
    Http *http;
    gint64 id;         /* of the JSON-RPC request that was posted, else 0 */
    const char *token; /* that was sent, or NULL */
    const HttpRequest *request;
    const HttpResponse *response;
} Refusal;

/* Of a 401: whether it is proven that the request was not dispatched. */
bool refusal_is_of_credentials(const Refusal *self);
/* Hands the body to the waiting call, as the backend's own answer. */
void refusal_relay(const Refusal *self);
/* Relays the body or fails the call, as SB_ERROR_UNAVAILABLE and FAILURE_SESSION if it may be sent again. */
void refusal_settle(const Refusal *self);

/* The error that the status alone stands for. */
GError *refusal_error(const HttpResponse *response);
