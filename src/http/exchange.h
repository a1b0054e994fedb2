/* exchange.h: what the files of the HTTP server share about one request. Routes see request.h alone.
 *
 * Threads: an exchange belongs to its connection's thread. The sweeper (connections.h) touches only
 *          `hangup`, `stream`, `pace` and `sending`. */
#pragma once
#include "http/request.h"
#include "mcp/request_table.h"

#include <microhttpd.h>

#define RESOURCE_METADATA_PATH "/.well-known/oauth-protected-resource"

/* The same for every request of one listener. */
typedef struct {
    Service *service;
    RequestTable *requests;
    Verifier verifier;
    const Route *const *tables;
    char *admin_token; /* or NULL */
    char *url;
    bool loopback;
    double client_timeout_seconds; /* for which a client may make no progress */
    atomic_bool draining;
} Site;

/* The time that a client has to send a body or to take a reply. Bytes earn time, so that a slow line is
 * served and a trickle is not. None can be saved up, to sit on a large message with. */
typedef struct {
    _Atomic Deadline deadline, moved_at;
} Pace;
void pace_start(Pace *self, const Site *site);
void pace_earn(Pace *self, const Site *site, size_t bytes);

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
    const char *address; /* the peer's, in digits */
    const Route *route;
    Share share;
    GString *body, *reply;
    Reservation memory; /* for the body, and then for the reply */
    Pace pace;
    atomic_bool sending; /* a reply that is charged to the Budget */
    GStringChunk *strings;
    GPtrArray *headers; /* of the reply: name, value, name, ..., all in `strings` */
    Cancel hangup;
    EventStream stream;
    bool body_unread; /* so a reply must bypass the library, which takes none during an upload */
    bool replied;
    bool bypassed; /* the reply went straight to the socket, which must now be closed */
};

/* request.c. Frees the request's body, which stays charged until the reply takes its place. */
void exchange_release_body(WebExchange *self);
/* Starts the client's time to take the reply. */
void exchange_begin_sending(WebExchange *self);

/* guard.c. Finds the route and checks Host, Origin and the route's guard; if false, it has replied. */
bool exchange_admit(WebExchange *self, const char *path);

/* callers.c. The guards. Each replies if it refuses. */
void exchange_admit_caller(WebExchange *self, const Config *config);
void exchange_admit_admin(WebExchange *self, const Config *config);
void exchange_admit_page(WebExchange *self, const Config *config); /* both of the dashboard's */

/* direct_reply.c. Writes a whole reply past the library. */
void exchange_reply_directly(WebExchange *self, int status, const char *content_type, const char *body,
                             size_t size);
/* Sends a comment on a stream that has long been quiet, so that proxies keep it. Never blocks. */
void exchange_keep_alive(WebExchange *self);

/* A reply as server-sent events, opened by the first of them. Between `allow` and `finish` a long silence
 * opens it too. `finish` sends `last` (may be NULL) and ends the stream; if none is open it returns false,
 * and the handler replies as usual. */
void web_events_allow(WebRequest *self);
void web_events_open(WebRequest *self); /* starts the stream now */
bool web_event(WebRequest *self, const GString *line, SendMode mode);
bool web_events_finish(WebRequest *self, const GString *last);
