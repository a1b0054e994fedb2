/* Replies that are written straight to the socket.
 *
 * libmicrohttpd pulls a streamed reply from a callback on the connection's thread, which is the one blocked
 * in the backend's call. Streaming through it would cost every call that might stream a second thread, though
 * few ever do. So the rare stream is written here, and its connection closed afterwards. */
#include "http/exchange.h"
#include "mcp/limits.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define QUIET_SECONDS 15

static bool is_writable(const WebExchange *self, Deadline deadline) {
    return poll(&(struct pollfd){self->socket, POLLOUT, 0}, 1, deadline_millis_left(deadline)) > 0;
}

static bool send_all(WebExchange *self, const char *data, size_t size) {
    for (pace_start(&self->pace, self->site); size;) {
        ssize_t sent = send(self->socket, data, size, MSG_DONTWAIT);
        if (sent >= 0) {
            data += sent;
            size -= sent;
            pace_earn(&self->pace, self->site, sent);
        } else if ((errno != EAGAIN && errno != EINTR) || deadline_passed(self->pace.deadline)) {
            return false;
        } else {
            is_writable(self, self->pace.deadline);
        }
    }
    return true;
}

static GString *begin_head(const WebExchange *self, int status, const char *content_type) {
    GString *head = g_string_new(NULL);
    g_string_printf(head, "HTTP/1.1 %d %s\r\nConnection: close\r\n", status,
                    MHD_get_reason_phrase_for(status));
    if (content_type)
        g_string_append_printf(head, "Content-Type: %s\r\n", content_type);
    for (guint i = 0; i < self->headers->len; i += 2)
        g_string_append_printf(head, "%s: %s\r\n", (char *)self->headers->pdata[i],
                               (char *)self->headers->pdata[i + 1]);
    return head;
}

void exchange_reply_directly(WebExchange *self, int status, const char *content_type, const char *body,
                             size_t size) {
    g_autoptr(GString) reply = begin_head(self, status, content_type);
    g_string_append_printf(reply, "Content-Length: %zu\r\n\r\n", size);
    g_string_append_len(reply, body, (gssize)size);
    send_all(self, reply->str, reply->len);
    self->bypassed = true;
}

/* The stream ends with the connection, not in chunks, which an HTTP/1.0 proxy such as nginx cannot read. */
static bool write_locked(WebExchange *self, const char *text, size_t size) {
    EventStream *stream = &self->stream;
    if (!stream->open) {
        g_autoptr(GString) head = begin_head(self, MHD_HTTP_OK, "text/event-stream");
        g_string_append(head, "Cache-Control: no-cache, no-transform\r\nX-Accel-Buffering: no\r\n\r\n");
        stream->broken = !send_all(self, head->str, head->len);
        stream->open = true;
    }
    stream->broken = stream->broken || !send_all(self, text, size);
    stream->written_at = g_get_monotonic_time();
    return !stream->broken;
}

static bool write_event_locked(WebExchange *self, const GString *line) {
    static const char head[] = "event: message\ndata: ";
    /* In pieces, since a copy of a large line would not be charged to the Budget. */
    return write_locked(self, head, strlen(head)) && write_locked(self, line->str, line->len) &&
           write_locked(self, "\n\n", 2);
}

void exchange_keep_alive(WebExchange *self) {
    static const char comment[] = ": keep-alive\n\n";
    EventStream *stream = &self->stream;
    if (pthread_mutex_trylock(&stream->lock) != 0)
        return;
    if (stream->allowed && deadline_passed(stream->written_at + QUIET_SECONDS * G_TIME_SPAN_SECOND) &&
        is_writable(self, 0))
        write_locked(self, comment, strlen(comment));
    pthread_mutex_unlock(&stream->lock);
}

void web_events_allow(WebRequest *self) {
    EventStream *stream = &self->exchange->stream;
    LOCK(&stream->lock);
    stream->allowed = true;
    stream->written_at = g_get_monotonic_time();
}

void web_events_open(WebRequest *self) {
    static const char comment[] = ": open\n\n";
    web_events_allow(self);
    LOCK(&self->exchange->stream.lock);
    write_locked(self->exchange, comment, strlen(comment));
}

bool web_event(WebRequest *self, const GString *line, SendMode mode) {
    WebExchange *exchange = self->exchange;
    LOCK(&exchange->stream.lock);
    Deadline lagging_at = exchange->stream.written_at + (gint64)(LAGGING_SECONDS * G_USEC_PER_SEC);
    return (mode == SEND_OR_WAIT || is_writable(exchange, lagging_at)) && write_event_locked(exchange, line);
}

bool web_events_finish(WebRequest *self, const GString *last) {
    WebExchange *exchange = self->exchange;
    LOCK(&exchange->stream.lock);
    exchange->stream.allowed = false;
    if (!exchange->stream.open)
        return false;
    if (last)
        write_event_locked(exchange, last);
    exchange->replied = exchange->bypassed = true;
    return true;
}
