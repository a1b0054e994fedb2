/* http_common.h: what the two HTTP transports share: the backend's headers, redirects, the meaning of a
 * status, and a thread for each message on its way.
 *
 * Threads: any. */
#pragma once
#include "backend/transport/transport.h"
#include "base/http_client.h"
#include "base/tasks.h"

typedef struct {
    TransportSetup setup;
    Http *http;
    Tasks tasks;
    Cancel closing;
    pthread_mutex_t lock;
    GHashTable *posts;  /* the requests on their way, by id */
    atomic_int notices; /* the other messages on their way */
} Remote;

typedef struct Post Post;
struct Post {
    Remote *remote;
    Outgoing message;
    Cancel cancel; /* when it is withdrawn, or the transport closes */
    void (*run)(Post *self);
    void *transport;
};

void remote_init(Remote *self, const TransportSetup *setup);
/* Cancels what is on its way, and waits for it. */
void remote_close(Remote *self);
void remote_clear(Remote *self);

/* Calls `run` on a thread of its own, or here if the message is one to wait for. */
void remote_post(Remote *self, Outgoing message, void (*run)(Post *post), void *transport);
void remote_withdraw(Remote *self, gint64 id);

/* http_send with the backend's own headers and `token` (may be NULL), following redirects within the origin.
 */
bool remote_send_as(Http *http, const ServerSpec *spec, const char *token, HttpRequest *request,
                    HttpResponse *response, GError **error);
/* The same with the user's sign-in, and once more with a renewed one after a 401. */
bool remote_send(Remote *self, HttpRequest *request, HttpResponse *response, GError **error);
/* The error that a status other than 2xx stands for. */
GError *remote_status_error(const HttpResponse *response, Trouble *trouble);
/* Fails a request by what remote_send gave: its `error`, or else its response's status. */
void remote_fail(Remote *self, gint64 id, const HttpResponse *response, const GError *error);

bool response_is_event_stream(const HttpResponse *response);
