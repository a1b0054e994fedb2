/* http_common.h: what the two HTTP transports share: the backend's headers, redirects, the meaning of a
 * status, and a thread for each message on its way.
 *
 * Threads: any. */
#pragma once
#include "backend/transport/transport.h"
#include "base/http_client.h"
#include "base/thread_pool.h"

typedef struct {
    TransportSetup setup;
    Http *http;
    ThreadPool *threads;
    Cancel closing;
    pthread_mutex_t lock;
    GHashTable *posts;  /* the requests on their way, by id */
    atomic_int notices; /* the other messages on their way */
} HttpCommon;

typedef struct Post Post;
struct Post {
    HttpCommon *remote;
    Outgoing message;
    Cancel cancel; /* when it is withdrawn, or the transport closes */
    void (*run)(Post *self);
    void *transport;
};

void http_common_init(HttpCommon *self, const TransportSetup *setup);
/* Cancels what is on its way, and waits for it. */
void http_common_close(HttpCommon *self);
void http_common_clear(HttpCommon *self);

/* Calls `run` on a thread of its own, or here if the message is one to wait for. */
void http_common_post(HttpCommon *self, Outgoing message, void (*run)(Post *post), void *transport);
void http_common_withdraw(HttpCommon *self, gint64 id);

/* http_send with the backend's own headers and `token` (may be NULL), following redirects within the origin.
 */
bool http_common_send_as(Http *http, const ServerSpec *spec, const char *token, HttpRequest *request,
                         HttpResponse *response, GError **error);
/* The same with the user's sign-in, and once more with a renewed one after a 401. */
bool http_common_send(HttpCommon *self, HttpRequest *request, HttpResponse *response, GError **error);
/* The error that a status other than 2xx stands for. */
GError *http_common_status_error(const HttpResponse *response, FailureScope *scope);
/* Fails a request by what http_common_send gave: its `error`, or else its response's status. */
void http_common_fail(HttpCommon *self, gint64 id, const HttpResponse *response, const GError *error);

bool response_is_event_stream(const HttpResponse *response);
