/* http_client.h: every outbound HTTP request, on libcurl. It honours the certificate and proxy variables,
 * but never reaches a loopback address through a proxy.
 *
 * Ownership: an Http keeps idle connections for reuse; free it after its last request has returned.
 * Threads:   any number may send at once, each blocking on its own connection. */
#pragma once
#include "base/cancel.h"

typedef struct Http Http;

typedef struct {
    int status;
    GHashTable *headers;       /* lower-case name to value; repeats are joined with ", " */
    GString *body;             /* what `on_data` did not take */
    bool from_private_address; /* it came straight, not by proxy, from one that is not public */
} HttpResponse;

typedef struct {
    const char *method; /* NULL: POST with a body, else GET */
    const char *url;
    const char *const *headers; /* "Name: value", NULL-terminated; may be NULL */
    const char *body;
    size_t body_size;
    /* Read again after each `on_data`, which may move it. */
    Deadline deadline;
    Cancel *cancel;
    size_t max_body; /* of `HttpResponse.body`; 0 means MAX_MESSAGE_BYTES */
    /* Reuse only a connection that was busy a moment ago. Servers close idle ones, and a request that meets
     * that cannot be told from one that ran. */
    bool avoid_idle;
    /* For downloads. libcurl keeps `Authorization` and `Cookie` from another host, port or scheme, but any
     * other header follows. */
    bool follow_redirects;
    /* Refuse loopback and private addresses, and connect to the very address that was checked. */
    bool public_only;
    bool classify_peer; /* fill in `from_private_address` */
    /* Optional. Gets the body of a 2xx response as it arrives. Returning false ends the transfer, which
     * counts as a success. */
    bool (*on_data)(const HttpResponse *response, const char *data, size_t size, void *user);
    void *user;
} HttpRequest;

Http *http_new(void);
/* The same, with a jar of its own that lives in memory. Never share one between users or backends. */
Http *http_new_with_cookies(void);
void http_free(Http *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Http, http_free)

/* Any status is a success. Errors never quote the URL's path or a header: SB_ERROR_UNAVAILABLE (nothing was
 * sent), BROKEN, TIMEOUT, CANCELLED, LIMIT, FORBIDDEN (`public_only`) or INVALID. A request is sent at most
 * once, even when a reused connection dies. Declare the response `g_auto(HttpResponse) r = {0}`. */
bool http_send(Http *self, HttpRequest *request, HttpResponse *response, GError **error);

/* `name` in lower case. NULL if absent. */
const char *http_header(const HttpResponse *response, const char *name);
/* The seconds that the server asks for before another try; negative if it does not say. */
double http_retry_after(const HttpResponse *response);
void http_response_clear(HttpResponse *response);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpResponse, http_response_clear)
