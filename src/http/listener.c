#include "http/listener.h"

#include "base/text.h"
#include "http/bind.h"
#include "http/connections.h"
#include "mcp/limits.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define UNSENT_BYTES (128 << 10)
#define IDLE_FACTOR 4 /* an idle connection outlasts a proxy's, so it is never closed under a new request */
#define LINGER_SECONDS 5
#define LAST_WORDS_SECONDS 1
#define QUIET_SECONDS 0.1 /* without a request, after which busy clients have all been told to leave */
#define DRAIN_POLL_SECONDS 0.01

static const Route *const all_routes[] = {
    admin_routes,      dashboard_routes, dashboard_action_routes,  door_routes,    mcp_routes,
    monitoring_routes, oauth_routes,     resource_metadata_routes, servers_routes, NULL};

struct Listener {
    Site site;
    int socket, port;
    struct MHD_Daemon *daemon;
    Connections *connections;
    atomic_int requests;
    _Atomic Deadline quiet_at;
};

/* An exchange, and what only this file knows of it. */
typedef struct {
    WebExchange exchange;
    HttpConnection *connection;
} Incoming;

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code) {
    Listener *self = data;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        connections_remove(self->connections, *context);
        return;
    }
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    /* The kernel would take megabytes at a time, and a slow reader would look stalled in between. */
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BYTES}, sizeof(int));
    *context = connections_add(self->connections, socket, deadline_in(self->site.client_timeout_seconds));
}

static const char *peer_address(struct MHD_Connection *connection, GStringChunk *strings) {
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size = peer->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    char digits[NI_MAXHOST];
    int failed = getnameinfo(peer, size, digits, sizeof digits, NULL, 0, NI_NUMERICHOST);
    return failed ? NULL : g_string_chunk_insert(strings, digits);
}

static Incoming *incoming_new(Listener *self, struct MHD_Connection *connection, const char *method) {
    atomic_fetch_add(&self->requests, 1);
    Incoming *incoming = g_new0(Incoming, 1);
    incoming->connection =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    GString *body = g_string_new(NULL);
    incoming->exchange = (WebExchange){
        .request = {.service = self->site.service,
                    .method = method,
                    .body = body,
                    .exchange = &incoming->exchange},
        .site = &self->site,
        .connection = connection,
        .socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .body = body,
        .memory.budget = request_table_budget(self->site.requests),
        .strings = g_string_chunk_new(256),
        .headers = g_ptr_array_new(),
        .hangup = CANCEL_INIT,
        .stream.lock = PTHREAD_MUTEX_INITIALIZER};
    incoming->exchange.address = peer_address(connection, incoming->exchange.strings);
    return incoming;
}

static void on_completed(void *data, G_GNUC_UNUSED struct MHD_Connection *connection, void **context,
                         G_GNUC_UNUSED enum MHD_RequestTerminationCode code) {
    Listener *self = data;
    Incoming *incoming = g_steal_pointer(context);
    if (!incoming)
        return;
    connection_await_client(incoming->connection,
                            deadline_in(IDLE_FACTOR * self->site.client_timeout_seconds));
    exchange_release_body(&incoming->exchange);
    if (incoming->exchange.reply)
        g_string_free(incoming->exchange.reply, TRUE);
    reservation_clear(&incoming->exchange.memory);
    share_clear(&incoming->exchange.share);
    g_string_chunk_free(incoming->exchange.strings);
    g_ptr_array_unref(incoming->exchange.headers);
    g_free(incoming);
    atomic_store(&self->quiet_at, deadline_in(QUIET_SECONDS));
    atomic_fetch_sub(&self->requests, 1);
}

static bool check_size(WebExchange *exchange, guint64 size) {
    size_t limit = g_str_equal(exchange->route->path, "/mcp") ? MAX_MESSAGE_BYTES : MAX_PLAIN_BODY_BYTES;
    if (size > limit)
        web_refuse(&exchange->request, MHD_HTTP_CONTENT_TOO_LARGE,
                   "the body is larger than the limit of %zu MB", limit >> 20);
    return size <= limit;
}

/* Closing on a client that is still sending would reset the connection, and lose it our refusal. */
static void linger(Incoming *incoming) {
    exchange_release_body(&incoming->exchange);
    connection_await_client(incoming->connection, deadline_in(LINGER_SECONDS));
}

static enum MHD_Result on_headers(Listener *self, Incoming *incoming, const char *path) {
    WebExchange *exchange = &incoming->exchange;
    const char *length = web_header(&exchange->request, "Content-Length");
    guint64 declared = length ? g_ascii_strtoull(length, NULL, 10) : 0;
    exchange->body_unread = declared || web_header(&exchange->request, "Transfer-Encoding");
    pace_start(&exchange->pace, &self->site);
    connection_transfer(incoming->connection, exchange);
    if (exchange_admit(exchange, path) && check_size(exchange, declared))
        return MHD_YES;
    linger(incoming);
    return exchange->bypassed && web_header(&exchange->request, "Expect") ? MHD_NO : MHD_YES;
}

static bool make_room(WebExchange *exchange, size_t size) {
    if (reservation_resize(&exchange->memory, size))
        return true;
    web_refuse(&exchange->request, MHD_HTTP_SERVICE_UNAVAILABLE,
               "requests and unread replies hold more than the limit of %d MB; send it again shortly",
               MAX_HELD_BYTES >> 20);
    return false;
}

static void on_upload(Incoming *incoming, const char *data, size_t size) {
    WebExchange *exchange = &incoming->exchange;
    if (exchange->replied)
        return;
    if (!check_size(exchange, exchange->body->len + size) ||
        !make_room(exchange, exchange->body->len + size)) {
        linger(incoming);
        return;
    }
    g_string_append_len(exchange->body, data, (gssize)size);
    pace_earn(&exchange->pace, exchange->site, size);
}

static void run_handler(Incoming *incoming) {
    WebExchange *exchange = &incoming->exchange;
    exchange->body_unread = false;
    connection_handle(incoming->connection, exchange);
    exchange->route->handle(&exchange->request);
    g_assert(exchange->replied);
    share_clear(&exchange->share); /* before the reply, which the caller may follow with a request at once */
    exchange_release_body(exchange);
    exchange_begin_sending(exchange);
    connection_transfer(incoming->connection, exchange);
}

/* Called once with the headers, once for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, G_GNUC_UNUSED const char *version, const char *upload,
                                  size_t *upload_size, void **context) {
    Listener *self = data;
    Incoming *incoming = *context;
    if (!incoming) {
        *context = incoming_new(self, connection, method);
        return on_headers(self, *context, path);
    }
    if (*upload_size) {
        on_upload(incoming, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    if (!incoming->exchange.replied)
        run_handler(incoming);
    return incoming->exchange.bypassed ? MHD_NO : MHD_YES;
}

static bool start_daemon(Listener *self, GError **error) {
    self->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_POLL | MHD_USE_ITC, 0, NULL,
        NULL, on_request, self, MHD_OPTION_LISTEN_SOCKET, self->socket, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MAX_CONNECTIONS, MHD_OPTION_THREAD_STACK_SIZE, (size_t)1 << 20,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, self, MHD_OPTION_NOTIFY_COMPLETED, on_completed, self,
        MHD_OPTION_END);
    return self->daemon || fail(error, SB_ERROR_FAILED, "cannot start the HTTP server");
}

/* The keys are fetched at once, so that a wrong issuer shows in the log before anyone signs in. */
static bool start_sign_on(Listener *self, GError **error) {
    g_autoptr(Catalog) catalog = ingest_catalog(self->site.service->ingest);
    const Config *config = catalog->config;
    if (config->auth.issuer && !config->settings.public_url && !self->site.loopback)
        return fail(error, SB_ERROR_INVALID,
                    "\"auth\" needs switchboard.public_url, the address at which hosts reach this server");
    sign_on_follow(self->site.verifier.sign_on, config);
    return true;
}

Listener *listener_start(Service *service, const ListenerOptions *options, GError **error) {
    Bound bound;
    if (!bind_address(options->address, &bound, error))
        return NULL;
    const char *admin_token = g_getenv("ROUTER_ADMIN_TOKEN");
    g_autoptr(Listener) self = g_new0(Listener, 1);
    self->socket = bound.socket;
    self->port = bound.port;
    self->site = (Site){.service = service,
                        .requests = request_table_new(service, true),
                        .verifier = {service->store, token_cache_new(service->store, error),
                                     sign_on_new(service->store, bound.url)},
                        .tables = options->tables ? options->tables : all_routes,
                        .admin_token = text_is_blank(admin_token) ? NULL : g_strstrip(g_strdup(admin_token)),
                        .url = bound.url,
                        .loopback = bound.loopback,
                        .client_timeout_seconds =
                            options->client_seconds > 0 ? options->client_seconds : DEFAULT_CLIENT_SECONDS};
    self->connections =
        self->site.verifier.tokens && start_sign_on(self, error) ? connections_new(error) : NULL;
    return self->connections && start_daemon(self, error) ? g_steal_pointer(&self) : NULL;
}

const char *listener_url(const Listener *self) {
    return self->site.url;
}

int listener_port(const Listener *self) {
    return self->port;
}

bool listener_on_loopback(const Listener *self) {
    return self->site.loopback;
}

void listener_drain(Listener *self, Deadline deadline, Cancel *hurry) {
    if (!atomic_exchange(&self->site.draining, true)) {
        listen_drain(self->socket);
        MHD_quiesce_daemon(self->daemon);
        /* New clients are refused at once, and try another replica. The library may still be polling the
         * descriptor, so it is closed later. */
        shutdown(self->socket, SHUT_RDWR);
        request_table_close(self->site.requests);
    }
    while ((connections_any_new(self->connections) || atomic_load(&self->requests) ||
            !deadline_passed(atomic_load(&self->quiet_at))) &&
           !deadline_passed(deadline) && cancel_sleep(hurry, deadline_in(DRAIN_POLL_SECONDS)))
        continue;
}

void listener_free(Listener *self) {
    if (self->daemon) {
        request_table_abort(self->site.requests);
        connections_hang_up(self->connections);
        listener_drain(self, deadline_in(LAST_WORDS_SECONDS), NULL);
        MHD_stop_daemon(self->daemon);
    }
    close(self->socket);
    g_clear_pointer(&self->connections, connections_free);
    g_clear_pointer(&self->site.verifier.tokens, token_cache_free);
    sign_on_free(self->site.verifier.sign_on);
    request_table_free(self->site.requests);
    g_free(self->site.admin_token);
    g_free(self->site.url);
    g_free(self);
}
