/* http_common.h: what the two HTTP transports share: a thread for each message on its way, and sending it
 * with the user's sign-in.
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

/* A message on its way, or a standing stream. */
typedef struct Post Post;
struct Post {
    HttpCommon *common;
    Outgoing message;
    Cancel cancel; /* when it is withdrawn, or the transport closes */
    void (*run)(Post *self);
    void *transport;
};

void http_common_init(HttpCommon *self, const TransportSetup *setup);
/* Cancels what is on its way, and waits for it. */
void http_common_close(HttpCommon *self);
void http_common_clear(HttpCommon *self);

/* Calls `run` on a thread of its own, or here if the message is one to wait for. If there is no thread, a
 * request is failed as not sent. */
bool http_common_post(HttpCommon *self, Outgoing message, void (*run)(Post *post), void *transport,
                      GError **error);
void http_common_withdraw(HttpCommon *self, gint64 id);

/* bearer_send with the user's sign-in, which is renewed after a 401. If the post is a JSON-RPC request and
 * its POST gets a status other than 2xx, that request is settled here. */
bool http_common_send(Post *post, HttpRequest *request, HttpResponse *response, GError **error);
/* Fails the post's request, if it is one and has not been settled. */
void http_common_fail(const Post *post, const GError *error);

bool response_is_event_stream(const HttpResponse *response);
