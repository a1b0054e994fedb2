#include "http/exchange.h"

#include "base/json/writer.h"

#include <string.h>

const char *web_header(const WebRequest *self, const char *name) {
    return MHD_lookup_connection_value(self->exchange->connection, MHD_HEADER_KIND, name);
}

const char *web_query(const WebRequest *self, const char *name) {
    return MHD_lookup_connection_value(self->exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

Cancel *web_hangup(WebRequest *self) {
    return &self->exchange->hangup;
}

void web_add_header(WebRequest *self, const char *name, const char *value) {
    WebExchange *exchange = self->exchange;
    g_ptr_array_add(exchange->headers, g_string_chunk_insert(exchange->strings, name));
    g_ptr_array_add(exchange->headers,
                    g_strdelimit(g_string_chunk_insert(exchange->strings, value), "\r\n", ' '));
}

void web_reply_take(WebRequest *self, int status, const char *content_type, GString *body) {
    WebExchange *exchange = self->exchange;
    g_assert(!exchange->replied);
    exchange->replied = true;
    exchange->reply_size = body->len;
    web_add_header(self, "X-Content-Type-Options", "nosniff");
    if (exchange->body_unread) {
        exchange_reply_directly(exchange, status, content_type, body->str, body->len);
        g_string_free(body, TRUE);
        return;
    }
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        exchange->reply_size, g_string_free(body, FALSE), g_free);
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
        {store_error_quark, STORE_ERROR_NEWER, 503},
    };
    int status = MHD_HTTP_INTERNAL_SERVER_ERROR;
    for (size_t i = 0; i < G_N_ELEMENTS(statuses); i++)
        if (g_error_matches(error, statuses[i].domain(), statuses[i].code))
            status = statuses[i].status;
    web_refuse(self, status, "%s", error->message);
}
