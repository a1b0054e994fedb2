/* exchange.h: what the files of the HTTP server share about one request. Routes see request.h alone.
 *
 * Threads: an exchange belongs to its connection's thread. The sweeper (connections.h) reaches it only while
 *          its handler runs, and touches only `hangup` and `stream`. */
#pragma once
#include "http/request.h"
#include "mcp/inflight.h"

#include <microhttpd.h>

/* The same for every request of one listener. */
typedef struct {
    Service *service;
    RequestTable *requests;
    TokenCache *tokens;
    const Route *const *tables;
    char *admin_token; /* or NULL */
    char *url;
    bool loopback;
    double client_timeout_seconds; /* seconds for which a client may make no progress */
    atomic_bool draining;
} Site;

typedef struct {
    pthread_mutex_t lock; /* of the rest, and of writing to the socket */
    bool allowed;         /* the sweeper may open it, and keep it alive */
    bool open, broken;
    gint64 written_at;
} EventStream;

struct WebExchange {
    WebRequest request;
    Site *site;
    struct MHD_Connection *connection;
    int socket;
    const Route *route;
    GString *body;
    GStringChunk *strings;
    GPtrArray *headers; /* of the reply: name, value, name, ..., all in `strings` */
    Cancel hangup;
    EventStream stream;
    bool body_unread; /* so a reply must bypass the library, which takes none during an upload */
    bool replied;
    bool bypassed; /* the reply went straight to the socket, which must now be closed */
    size_t reply_size;
};

/* guard.c. Finds the route and checks Host, Origin and the route's guard; if false, it has replied. */
bool exchange_admit(WebExchange *self, const char *path);

/* direct_reply.c. Writes a whole reply past the library. */
void exchange_reply_directly(WebExchange *self, int status, const char *content_type, const char *body,
                             size_t size);
/* Sends a comment on a stream that has long been quiet, so that proxies keep it. Never blocks. */
void exchange_keep_alive(WebExchange *self);

/* A reply as server-sent events, opened by the first of them. Between `allow` and `finish` a long silence
 * opens it too. `finish` sends `last` (may be NULL) and ends the stream; if none is open it returns false,
 * and the handler replies as usual. */
void web_events_allow(WebRequest *self);
bool web_event(WebRequest *self, const GString *line);
bool web_events_finish(WebRequest *self, const GString *last);
