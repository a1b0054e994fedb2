#include "http/connections.h"

#include "base/platform.h"

#include <errno.h>
#include <sys/socket.h>

#define SWEEP_SECONDS 0.2
#define REST_SECONDS 0.6
#define BURST_REQUESTS 100
#define FIRST_REQUEST_SECONDS 2
#define GIVE_WAY_SECONDS 2 /* for which a large reply may go unread while memory is short */

struct HttpConnection {
    Connections *all;
    GList link;
    int socket;
    pthread_mutex_t lock;
    Deadline deadline;
    Deadline new_until;    /* 0 once a request has begun */
    WebExchange *exchange; /* NULL while it is idle */
    bool handling;
};

struct Connections {
    pthread_mutex_t lock;
    GQueue open;
    Cancel stop;
    pthread_t sweeper;
    atomic_uint handled;      /* requests since the heap was last trimmed */
    _Atomic Deadline rest_at; /* when the latest of them will be long past */
};

static bool has_hung_up(int socket) {
    char byte;
    ssize_t got = recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    return got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
}

/* Otherwise a few clients that have stopped reading would cost everyone else their large replies. */
static bool must_give_way(WebExchange *exchange) {
    return atomic_load(&exchange->sending) &&
           budget_is_tight(request_table_budget(exchange->site->requests)) &&
           deadline_passed(atomic_load(&exchange->pace.moved_at) + GIVE_WAY_SECONDS * G_TIME_SPAN_SECOND);
}

static bool is_overdue_locked(HttpConnection *self) {
    if (!self->exchange)
        return deadline_passed(self->deadline);
    return must_give_way(self->exchange) ||
           (!self->handling && deadline_passed(atomic_load(&self->exchange->pace.deadline)));
}

static void inspect(void *item, G_GNUC_UNUSED void *data) {
    HttpConnection *self = item;
    LOCK(&self->lock);
    /* Shutting down wakes the connection's thread, which closes the socket and frees what it holds. */
    if (is_overdue_locked(self))
        shutdown(self->socket, SHUT_RDWR);
    else if (self->handling && has_hung_up(self->socket))
        cancel_request(&self->exchange->hangup);
    else if (self->handling)
        exchange_keep_alive(self->exchange);
}

static void *sweep(void *data) {
    Connections *self = data;
    while (cancel_sleep(&self->stop, deadline_in(SWEEP_SECONDS))) {
        /* What a burst of requests has freed stays in the heap, among small things that outlive it. */
        if (self->handled >= BURST_REQUESTS && deadline_passed(self->rest_at)) {
            self->handled = 0;
            platform_trim_memory();
        }
        LOCK(&self->lock);
        g_queue_foreach(&self->open, inspect, NULL);
    }
    return NULL;
}

Connections *connections_new(GError **error) {
    g_autofree Connections *self = g_new(Connections, 1);
    *self = (Connections){.lock = PTHREAD_MUTEX_INITIALIZER, .stop = CANCEL_INIT};
    return thread_start(&self->sweeper, sweep, self, error) ? g_steal_pointer(&self) : NULL;
}

void connections_free(Connections *self) {
    cancel_request(&self->stop);
    pthread_join(self->sweeper, NULL);
    g_free(self);
}

HttpConnection *connections_add(Connections *self, int socket, Deadline deadline) {
    HttpConnection *connection = g_new(HttpConnection, 1);
    *connection = (HttpConnection){.all = self,
                                   .link.data = connection,
                                   .socket = socket,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .deadline = deadline,
                                   .new_until = deadline_in(FIRST_REQUEST_SECONDS)};
    LOCK(&self->lock);
    g_queue_push_tail_link(&self->open, &connection->link);
    return connection;
}

void connections_remove(Connections *self, HttpConnection *connection) {
    LOCK(&self->lock);
    g_queue_unlink(&self->open, &connection->link);
    g_free(connection);
}

void connections_hang_up(Connections *self) {
    LOCK(&self->lock);
    for (GList *link = self->open.head; link; link = link->next) {
        HttpConnection *connection = link->data;
        LOCK(&connection->lock);
        if (connection->handling)
            cancel_request(&connection->exchange->hangup);
    }
}

bool connections_any_new(Connections *self) {
    LOCK(&self->lock);
    for (GList *link = self->open.head; link; link = link->next) {
        HttpConnection *connection = link->data;
        LOCK(&connection->lock);
        if (!deadline_passed(connection->new_until))
            return true;
    }
    return false;
}

static void set_state(HttpConnection *self, WebExchange *exchange, bool handling, Deadline deadline) {
    LOCK(&self->lock);
    self->exchange = exchange;
    self->handling = handling;
    self->deadline = deadline;
    self->new_until = 0;
}

void connection_await_client(HttpConnection *self, Deadline deadline) {
    set_state(self, NULL, false, deadline);
}

void connection_transfer(HttpConnection *self, WebExchange *exchange) {
    set_state(self, exchange, false, NO_DEADLINE);
}

void connection_handle(HttpConnection *self, WebExchange *exchange) {
    self->all->rest_at = deadline_in(REST_SECONDS);
    self->all->handled++;
    set_state(self, exchange, true, NO_DEADLINE);
}
