#include "base/http_client.h"

#include "base/address.h"
#include "base/bounds.h"
#include "base/text.h"

#include <curl/curl.h>
#include <string.h>

#define MAX_IDLE_CONNECTIONS 32
#define SURPLUS_SECONDS 1 /* for which more than one idle connection is kept */
#define CONNECT_SECONDS 15L
#define BUSY_SECONDS 3L /* Node and uvicorn close a connection after five idle seconds */

typedef struct curl_slist CurlList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CurlList, curl_slist_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURL, curl_easy_cleanup)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

typedef struct {
    CURLM *multi; /* with a connection of its own, and a pair of sockets to wake it by */
    Deadline stale_at;
} IdleHandle;

struct Http {
    pthread_mutex_t lock;
    GQueue idle;     /* of IdleHandle, the latest first */
    CURLSH *cookies; /* or NULL */
    pthread_mutex_t cookie_lock;
};

typedef struct {
    HttpRequest *request;
    HttpResponse *response;
    int sends;
    bool stopped, too_large;
} Transfer;

Http *http_new(void) {
    Http *self = g_new0(Http, 1);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

static void lock_cookies(CURL *curl G_GNUC_UNUSED, curl_lock_data what G_GNUC_UNUSED,
                         curl_lock_access access G_GNUC_UNUSED, void *lock) {
    pthread_mutex_lock(lock);
}

static void unlock_cookies(CURL *curl G_GNUC_UNUSED, curl_lock_data what G_GNUC_UNUSED, void *lock) {
    pthread_mutex_unlock(lock);
}

Http *http_new_with_cookies(void) {
    Http *self = http_new();
    pthread_mutex_init(&self->cookie_lock, NULL);
    self->cookies = curl_share_init();
    curl_share_setopt(self->cookies, CURLSHOPT_LOCKFUNC, lock_cookies);
    curl_share_setopt(self->cookies, CURLSHOPT_UNLOCKFUNC, unlock_cookies);
    curl_share_setopt(self->cookies, CURLSHOPT_USERDATA, &self->cookie_lock);
    curl_share_setopt(self->cookies, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE);
    return self;
}

static void close_idle(void *data) {
    g_autofree IdleHandle *handle = data;
    curl_multi_cleanup(handle->multi);
}

void http_free(Http *self) {
    g_queue_clear_full(&self->idle, close_idle);
    g_clear_pointer(&self->cookies, curl_share_cleanup);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

/* Short of descriptors, libcurl makes a handle that cannot be woken, so its request could not be cancelled.
 */
static CURLM *take_connection(Http *self) {
    LOCK(&self->lock);
    g_autofree IdleHandle *latest = g_queue_pop_head(&self->idle);
    if (latest)
        return latest->multi;
    CURLM *multi = curl_multi_init();
    if (multi && curl_multi_wakeup(multi) != CURLM_OK)
        curl_multi_cleanup(g_steal_pointer(&multi));
    return multi;
}

/* Those that a burst has left behind are closed by the next request to end. */
static void return_connection(Http *self, CURLM *multi) {
    IdleHandle handle = {multi, deadline_in(SURPLUS_SECONDS)};
    LOCK(&self->lock);
    g_queue_push_head(&self->idle, g_memdup2(&handle, sizeof handle));
    while (self->idle.length > MAX_IDLE_CONNECTIONS ||
           (self->idle.length > 1 && deadline_passed(((IdleHandle *)self->idle.tail->data)->stale_at)))
        close_idle(g_queue_pop_tail(&self->idle));
}

static size_t on_header(char *data, size_t unit, size_t count, void *user) {
    HttpResponse *response = ((Transfer *)user)->response;
    g_autofree char *line = g_strndup(data, unit * count);
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/") && strchr(line, ' ')) {
        response->status = (int)g_ascii_strtoll(strchr(line, ' '), NULL, 10);
        g_hash_table_remove_all(response->headers);
    } else if (colon) {
        char *name = g_ascii_strdown(line, colon - line);
        const char *value = g_strstrip(colon + 1);
        const char *earlier = http_header(response, name);
        if (g_hash_table_size(response->headers) > 1000 || (earlier && strlen(earlier) > 65536)) {
            g_free(name);
            return 0;
        }
        g_hash_table_insert(response->headers, name,
                            earlier ? g_strconcat(earlier, ", ", value, NULL) : g_strdup(value));
    }
    return unit * count;
}

static size_t on_body(char *data, size_t unit, size_t count, void *user) {
    Transfer *transfer = user;
    const HttpRequest *request = transfer->request;
    HttpResponse *response = transfer->response;
    size_t size = unit * count;
    if (request->on_data && response->status / 100 == 2) {
        transfer->stopped = !request->on_data(response, data, size, request->user);
        return transfer->stopped ? 0 : size;
    }
    transfer->too_large =
        response->body->len + size > (request->max_body ? request->max_body : MAX_MESSAGE_BYTES);
    if (transfer->too_large)
        return 0;
    g_string_append_len(response->body, data, (gssize)size);
    return size;
}

/* libcurl would resend a request by itself when a reused connection dies, though the peer may have run it. */
static int before_send(void *user, char *remote G_GNUC_UNUSED, char *local G_GNUC_UNUSED,
                       int remote_port G_GNUC_UNUSED, int local_port G_GNUC_UNUSED) {
    Transfer *transfer = user;
    return transfer->sends++ && transfer->request->body ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static bool list_headers(CURL *curl, const HttpRequest *request, CurlList **list, GError **error) {
    *list = curl_slist_append(NULL, "Expect:");
    for (const char *const *header = request->headers; header && *header; header++) {
        if (strpbrk(*header, "\r\n"))
            return fail(error, SB_ERROR_INVALID, "a header holds a line break");
        /* libcurl drops "Name:", and spells an empty value "Name;". */
        size_t name = strcspn(*header, ":");
        bool empty = !(*header)[name + strspn(*header + name, ": ")];
        /* As a header it would be a second one beside the jar's, and servers read only one. */
        if (g_ascii_strncasecmp(*header, "Cookie:", name + 1) == 0) {
            curl_easy_setopt(curl, CURLOPT_COOKIE, *header + name + strspn(*header + name, ": "));
            continue;
        }
        g_autofree char *bare = empty ? g_strdup_printf("%.*s;", (int)name, *header) : NULL;
        *list = curl_slist_append(*list, bare ? bare : *header);
    }
    return true;
}

/* Connecting to the address that was checked leaves DNS no second chance to answer differently. */
static bool pin_public_address(const char *url, CurlList **list, GError **error) {
    g_autoptr(CURLU) parsed = curl_url();
    char *host = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) || curl_url_get(parsed, CURLUPART_HOST, &host, 0))
        return fail(error, SB_ERROR_INVALID, "the URL is malformed");
    g_autofree char *address = address_resolve_public(host, error);
    curl_free(host);
    if (!address)
        return false;
    g_autofree char *rule = g_strdup_printf(strchr(address, ':') ? "::[%s]:" : "::%s:", address);
    *list = curl_slist_append(NULL, rule);
    return true;
}

/* To a proxy, "this machine" is the proxy's own, so it would get the request's secrets and deliver nothing.
 * This is a list, and no test of the URL, because libcurl consults it again after each redirect. A name in it
 * covers its subdomains. */
static void bypass_proxy_for_loopback(CURL *curl) {
    const char *given = text_is_blank(g_getenv("no_proxy")) ? g_getenv("NO_PROXY") : g_getenv("no_proxy");
    if (g_strcmp0(given, "*") == 0)
        return; /* which means all hosts only when it stands alone */
    g_autofree char *hosts =
        g_strjoin(",", "localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1,::,::ffff:127.0.0.1", given, NULL);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, hosts);
}

static const char *variable(const char *name) {
    return text_is_blank(g_getenv(name)) ? NULL : g_getenv(name);
}

/* Most hosts run on Node, so a company's own authority is often named only in Node's variable. That one adds
 * to the others, where OpenSSL's replace them. */
static void choose_authorities(CURL *curl) {
    const char *file = variable("SSL_CERT_FILE");
    if (file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, file);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, file);
    }
    if (variable("SSL_CERT_DIR")) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, variable("SSL_CERT_DIR"));
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, variable("SSL_CERT_DIR"));
    }
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *bundle; /* read once, and kept */
    LOCK(&lock);
    g_autofree char *extra = NULL;
    if (!bundle && variable("NODE_EXTRA_CA_CERTS") &&
        g_file_get_contents(variable("NODE_EXTRA_CA_CERTS"), &extra, NULL, NULL)) {
        g_autofree char *usual = NULL;
        if (file || (curl_easy_getinfo(curl, CURLINFO_CAINFO, &file) == CURLE_OK && file))
            g_file_get_contents(file, &usual, NULL, NULL);
        bundle = g_strjoin("\n", extra, usual, NULL);
    }
    if (bundle) {
        struct curl_blob blob = {bundle, strlen(bundle), CURL_BLOB_NOCOPY};
        curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
    }
}

static void configure(CURL *curl, Transfer *transfer) {
    const HttpRequest *request = transfer->request;
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "switchboard/" SWITCHBOARD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION,
                     (long)(request->follow_redirects && !request->public_only));
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* All that libcurl can unpack; limits apply to the unpacked bytes. A download's ranges count plain ones.
     */
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, request->follow_redirects ? NULL : "");
    if (request->avoid_idle)
        curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, BUSY_SECONDS);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_send);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    }
    bypass_proxy_for_loopback(curl);
    choose_authorities(curl);
}

static void wake(void *multi) {
    curl_multi_wakeup(multi);
}

static bool report(const Transfer *transfer, CURLcode code, const char *detail, GError **error) {
    if (code == CURLE_OK || transfer->stopped)
        return true;
    if (transfer->too_large)
        return fail(error, SB_ERROR_LIMIT, "the reply is larger than the limit");
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail(error, SB_ERROR_BROKEN, "the connection closed before the reply");
    return fail(error, transfer->sends ? SB_ERROR_BROKEN : SB_ERROR_UNAVAILABLE, "%s",
                *detail ? detail : curl_easy_strerror(code));
}

static bool run(CURLM *multi, const Transfer *transfer, const char *detail, GError **error) {
    const HttpRequest *request = transfer->request;
    g_auto(CancelWatch) watch = {0};
    cancel_watch(request->cancel, &watch, wake, multi);
    for (int running = 1; !cancel_requested(request->cancel);) {
        curl_multi_perform(multi, &running);
        const CURLMsg *done = curl_multi_info_read(multi, &running);
        if (done)
            return report(transfer, done->data.result, detail, error);
        if (deadline_passed(request->deadline))
            return transfer->sends ? fail(error, SB_ERROR_TIMEOUT, "no reply in time")
                                   : fail(error, SB_ERROR_UNAVAILABLE, "no connection in time");
        curl_multi_poll(multi, NULL, 0, deadline_millis_left(request->deadline), NULL);
    }
    return fail(error, SB_ERROR_CANCELLED, "cancelled");
}

/* A proxy shows itself by its port. */
static bool reached_private_address(CURL *curl, const char *url) {
    g_autoptr(CURLU) parsed = curl_url();
    const char *peer = NULL;
    long peer_port = 0;
    char *port = NULL;
    bool direct = !curl_easy_getinfo(curl, CURLINFO_PRIMARY_IP, &peer) && peer && *peer &&
                  !curl_easy_getinfo(curl, CURLINFO_PRIMARY_PORT, &peer_port) &&
                  !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
                  !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
                  g_ascii_strtoll(port, NULL, 10) == peer_port;
    curl_free(port);
    return direct && !address_is_public(peer);
}

bool http_send(Http *self, HttpRequest *request, HttpResponse *response, GError **error) {
    http_response_clear(response);
    response->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    response->body = g_string_new(NULL);
    g_autoptr(CurlList) headers = NULL;
    g_autoptr(CurlList) pinned = NULL;
    g_autoptr(CURL) curl = curl_easy_init();
    if (!list_headers(curl, request, &headers, error) ||
        (request->public_only && !pin_public_address(request->url, &pinned, error)))
        return false;

    Transfer transfer = {.request = request, .response = response};
    char detail[CURL_ERROR_SIZE] = "";
    configure(curl, &transfer);
    if (self->cookies) {
        curl_easy_setopt(curl, CURLOPT_SHARE, self->cookies);
        curl_easy_setopt(curl, CURLOPT_COOKIEFILE, ""); /* switches cookies on, and reads no file */
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_CONNECT_TO, pinned);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);

    CURLM *multi = take_connection(self);
    if (!multi)
        return fail(error, SB_ERROR_UNAVAILABLE, "Switchboard has run out of file descriptors");
    curl_multi_add_handle(multi, curl);
    bool done = run(multi, &transfer, detail, error);
    response->from_private_address =
        done && request->classify_peer && reached_private_address(curl, request->url);
    curl_multi_remove_handle(multi, curl);
    return_connection(self, multi);
    return done;
}

const char *http_header(const HttpResponse *response, const char *name) {
    return response->headers ? g_hash_table_lookup(response->headers, name) : NULL;
}

/* Negative unless `text` is a number, up to its end or a semicolon. */
static double parse_wait(const char *text) {
    char *end = NULL;
    double number = text ? g_ascii_strtod(text, &end) : -1;
    return text && end != text && (!*end || *end == ';') && number >= 0 ? number : -1;
}

double http_retry_after(const HttpResponse *response) {
    double millis = parse_wait(http_header(response, "retry-after-ms"));
    if (millis >= 0)
        return millis / 1000;
    const char *after = http_header(response, "retry-after");
    if (parse_wait(after) >= 0)
        return parse_wait(after);
    time_t date = after ? curl_getdate(after, NULL) : -1;
    if (date >= 0)
        return MAX(difftime(date, time(NULL)), 0);
    const char *limit = http_header(response, "ratelimit"); /* as in "api";r=0;t=55 */
    const char *reset = limit ? strstr(limit, ";t=") : NULL;
    return reset ? parse_wait(reset + strlen(";t=")) : -1;
}

void http_response_clear(HttpResponse *response) {
    g_clear_pointer(&response->headers, g_hash_table_unref);
    if (response->body)
        g_string_free(response->body, TRUE);
    *response = (HttpResponse){0};
}
