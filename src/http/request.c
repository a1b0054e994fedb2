#include "http/exchange.h"

#include "base/json/writer.h"

#include <string.h>

#define SLOWEST_BYTES_A_SECOND 65536.0
#define BLOCK_BYTES (64 << 10)

void pace_start(Pace *self, const Site *site) {
    atomic_store(&self->moved_at, deadline_in(0));
    atomic_store(&self->deadline, deadline_in(site->client_timeout_seconds));
}

void pace_earn(Pace *self, const Site *site, size_t bytes) {
    Deadline earned =
        atomic_load(&self->deadline) + (gint64)((double)bytes / SLOWEST_BYTES_A_SECOND * G_USEC_PER_SEC);
    atomic_store(&self->moved_at, deadline_in(0));
    atomic_store(&self->deadline, MIN(earned, deadline_in(site->client_timeout_seconds)));
}

void exchange_release_body(WebExchange *self) {
    if (self->body)
        g_string_free(g_steal_pointer(&self->body), TRUE);
    self->request.body = NULL;
}

void exchange_begin_sending(WebExchange *self) {
    pace_start(&self->pace, self->site);
    atomic_store(&self->sending, self->memory.counted > 0);
}

const char *web_header(const WebRequest *self, const char *name) {
    return MHD_lookup_connection_value(self->exchange->connection, MHD_HEADER_KIND, name);
}

const char *web_query(const WebRequest *self, const char *name) {
    return MHD_lookup_connection_value(self->exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

Cancel *web_hangup(WebRequest *self) {
    return &self->exchange->hangup;
}

const char *web_filter(const WebRequest *self, const char *name) {
    const char *text = web_query(self, name);
    return text_is_blank(text) ? NULL : text;
}

void web_add_header(WebRequest *self, const char *name, const char *value) {
    WebExchange *exchange = self->exchange;
    g_ptr_array_add(exchange->headers, g_string_chunk_insert(exchange->strings, name));
    g_ptr_array_add(exchange->headers,
                    g_strdelimit(g_string_chunk_insert(exchange->strings, value), "\r\n", ' '));
}

static ssize_t give_block(void *data, uint64_t offset, char *block, size_t room) {
    WebExchange *exchange = data;
    size_t size = MIN(room, exchange->reply->len - offset);
    memcpy(block, exchange->reply->str + offset, size);
    pace_earn(&exchange->pace, exchange->site, size);
    return (ssize_t)size;
}

/* Takes `body`. A large one is handed over in blocks, which is the only way to see the client's progress. */
static struct MHD_Response *make_response(WebExchange *exchange, GString *body) {
    exchange->reply = body;
    if (body->len <= BLOCK_BYTES)
        return MHD_create_response_from_buffer(body->len, body->str, MHD_RESPMEM_PERSISTENT);
    return MHD_create_response_from_callback(body->len, BLOCK_BYTES, give_block, exchange, NULL);
}

void web_reply_take(WebRequest *self, int status, const char *content_type, GString *body) {
    WebExchange *exchange = self->exchange;
    g_assert(!exchange->replied);
    /* Anything but a GET has had its effect by now, so its reply must go out. /mcp charges its own. */
    if (!reservation_resize(&exchange->memory, body->len) && g_str_equal(self->method, "GET")) {
        status = MHD_HTTP_SERVICE_UNAVAILABLE;
        content_type = "application/json";
        g_string_free(body, TRUE);
        body = g_string_new("{\"error\":\"unread replies have reached the limit on memory\"}");
    }
    exchange->replied = true;
    web_add_header(self, "X-Content-Type-Options", "nosniff");
    if (exchange->body_unread) {
        exchange_reply_directly(exchange, status, content_type, body->str, body->len);
        g_string_free(body, TRUE);
        return;
    }
    struct MHD_Response *response = make_response(exchange, body);
    if (content_type)
        MHD_add_response_header(response, "Content-Type", content_type);
    if (atomic_load(&exchange->site->draining))
        MHD_add_response_header(response, "Connection", "close");
    for (guint i = 0; i < exchange->headers->len; i += 2)
        MHD_add_response_header(response, exchange->headers->pdata[i], exchange->headers->pdata[i + 1]);
    MHD_queue_response(exchange->connection, status, response);
    MHD_destroy_response(response);
}

void web_reply(WebRequest *self, int status, const char *content_type, const char *body, size_t size) {
    web_reply_take(self, status, content_type, g_string_new_len(body, (gssize)size));
}

void web_reply_json(WebRequest *self, int status, const char *json) {
    web_reply(self, status, "application/json", json, strlen(json));
}

void web_refuse(WebRequest *self, int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    GString *body = g_string_new("{");
    write_string(body, "error", text);
    write_object_end(body);
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        web_add_header(self, "Retry-After", "1");
    web_reply_take(self, status, "application/json", body);
}

void web_fail(WebRequest *self, const GError *error) {
    static const struct {
        GQuark (*domain)(void);
        int code, status;
    } statuses[] = {
        {sb_error_quark, SB_ERROR_INVALID, 400},
        {sb_error_quark, SB_ERROR_USAGE, 400},
        {sb_error_quark, SB_ERROR_UNAUTHORIZED, 401},
        {sb_error_quark, SB_ERROR_FORBIDDEN, 403},
        {sb_error_quark, SB_ERROR_NOT_FOUND, 404},
        {sb_error_quark, SB_ERROR_CONFLICT, 409},
        {sb_error_quark, SB_ERROR_LIMIT, 413},
        {sb_error_quark, SB_ERROR_UNAVAILABLE, 502},
        {sb_error_quark, SB_ERROR_BROKEN, 502},
        {sb_error_quark, SB_ERROR_CANCELLED, 503},
        {sb_error_quark, SB_ERROR_TIMEOUT, 504},
        {store_error_quark, STORE_ERROR_INVALID, 400},
        {store_error_quark, STORE_ERROR_NOT_FOUND, 404},
        {store_error_quark, STORE_ERROR_EXISTS, 409},
        {store_error_quark, STORE_ERROR_UNAVAILABLE, 503},
        {store_error_quark, STORE_ERROR_BUSY, 503},
        {store_error_quark, STORE_ERROR_UNWRITABLE, 503},
        {store_error_quark, STORE_ERROR_NEWER, 503},
    };
    int status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (g_error_matches(error, statuses[i].domain(), statuses[i].code))
            status = statuses[i].status;
    web_refuse(self, status, "%s", error->message);
}
