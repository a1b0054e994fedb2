/* One walk writes either encoding, so each field is given by its JSON name and by its number in
 * opentelemetry/proto/trace/v1/trace.proto. */
#include "telemetry/otlp.h"

#include "base/json/writer.h"

#include <sodium.h>
#include <string.h>

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2 };
enum { KIND_SERVER = 2, KIND_CLIENT = 3, STATUS_ERROR = 2, MAX_VARINT_BYTES = 10 };

typedef struct {
    GString *out;
    bool protobuf;
} Encoder;

static void insert_varint(GString *out, size_t place, guint64 number) {
    char bytes[MAX_VARINT_BYTES];
    gssize count = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[count++] = (char)(number | 0x80);
    bytes[count++] = (char)number;
    g_string_insert_len(out, (gssize)place, bytes, count);
}

static void put_tag(Encoder *self, unsigned field, unsigned wire) {
    insert_varint(self->out, self->out->len, field << 3 | wire);
}

/* `key` is NULL in a list. Gives what close_message needs. */
static size_t open_message(Encoder *self, const char *key, unsigned field) {
    if (self->protobuf)
        put_tag(self, field, WIRE_BYTES);
    else
        write_object(self->out, key);
    return self->out->len;
}

static void close_message(Encoder *self, size_t start) {
    if (self->protobuf)
        insert_varint(self->out, start, self->out->len - start);
    else
        write_object_end(self->out);
}

static void open_list(Encoder *self, const char *key) {
    if (!self->protobuf)
        write_array(self->out, key);
}

static void close_list(Encoder *self) {
    if (!self->protobuf)
        write_array_end(self->out);
}

static void put_bytes(Encoder *self, unsigned field, const void *data, size_t size) {
    put_tag(self, field, WIRE_BYTES);
    insert_varint(self->out, self->out->len, size);
    g_string_append_len(self->out, data, (gssize)size);
}

static void put_text(Encoder *self, const char *key, unsigned field, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    if (self->protobuf)
        put_bytes(self, field, valid, strlen(valid));
    else
        write_string(self->out, key, valid);
}

static void put_id(Encoder *self, const char *key, unsigned field, const char *hex) {
    guint8 bytes[16];
    size_t size = 0;
    if (*hex && !self->protobuf)
        write_string(self->out, key, hex);
    else if (*hex && sodium_hex2bin(bytes, sizeof bytes, hex, strlen(hex), NULL, &size, NULL) == 0)
        put_bytes(self, field, bytes, size);
}

static void put_number(Encoder *self, const char *key, unsigned field, gint64 number) {
    if (!self->protobuf) {
        write_int(self->out, key, number);
        return;
    }
    put_tag(self, field, WIRE_VARINT);
    insert_varint(self->out, self->out->len, (guint64)number);
}

static void put_time(Encoder *self, const char *key, unsigned field, gint64 micros) {
    guint64 nanos = (guint64)micros * 1000;
    if (!self->protobuf) {
        g_autofree char *digits = g_strdup_printf("%" G_GUINT64_FORMAT, nanos);
        write_string(self->out, key, digits);
        return;
    }
    put_tag(self, field, WIRE_FIXED64);
    nanos = GUINT64_TO_LE(nanos);
    g_string_append_len(self->out, (const char *)&nanos, sizeof nanos);
}

/* The value is `text` or, if that is NULL, `number`. */
static void put_attribute(Encoder *self, unsigned field, const char *name, const char *text, gint64 number) {
    size_t pair = open_message(self, NULL, field);
    put_text(self, "key", 1, name);
    size_t value = open_message(self, "value", 2);
    if (text)
        put_text(self, "stringValue", 1, text);
    else
        put_number(self, "intValue", 3, number);
    close_message(self, value);
    close_message(self, pair);
}

static void span_text(Encoder *self, const char *name, const char *text) {
    if (text)
        put_attribute(self, 9, name, text, 0);
}

static void span_count(Encoder *self, const char *name, gint64 number) {
    put_attribute(self, 9, name, NULL, number);
}

/* By OpenTelemetry's conventions for MCP. They also name `mcp.session.id`, but a session's id is a secret. */
static void put_mcp_attributes(Encoder *self, const Event *event, const char *tools) {
    const TracedRequest *request = &event->trace.request;
    span_text(self, "mcp.method.name", "tools/call");
    span_text(self, "gen_ai.operation.name", "execute_tool");
    span_text(self, "gen_ai.tool.name", event->kind == EVENT_INVOKE && tools ? tools : request->meta_tool);
    span_text(self, "jsonrpc.request.id", *request->id ? request->id : NULL);
    span_text(self, "mcp.protocol.version", request->revision);
    span_text(self, "network.transport", request->transport);
    span_text(self, "server.address", event->host);
    if (event->host)
        span_count(self, "server.port", event->port);
}

static void put_span_attributes(Encoder *self, const Event *event, const char *tools) {
    g_autofree char *code = event->rpc_error ? g_strdup_printf("%d", event->rpc_error) : NULL;
    open_list(self, "attributes");
    span_text(self, event->kind == EVENT_ROUTE ? "switchboard.via" : "switchboard.outcome", event->outcome);
    span_text(self, "switchboard.preset", event->caller.preset);
    span_text(self, "error.type", code ? code : event->failed ? event->outcome : NULL);
    span_text(self, "rpc.status_code", code);
    if (event->kind != EVENT_ROUTE)
        put_mcp_attributes(self, event, tools);
    if (event->kind == EVENT_INVOKE) {
        span_text(self, "switchboard.server", event->label);
    } else if (event->kind == EVENT_SEARCH) {
        span_text(self, "switchboard.tools", tools);
        span_text(self, "switchboard.judge", event->label);
        span_count(self, "switchboard.degraded", event->degraded);
        span_count(self, "switchboard.routed_tokens", event->routed_tokens);
        span_count(self, "switchboard.catalog_tokens", event->catalog_tokens);
        span_count(self, "switchboard.retrieval_micros", event->retrieval_micros);
        span_count(self, "switchboard.judge_micros", event->judge_micros);
    }
    close_list(self);
}

static void put_span(Encoder *self, const Event *event) {
    static const char *const names[EVENT_KINDS] = {"find_tools", "invoke", "route"};
    g_autofree char *tools = event_tool_count(event) ? g_strjoinv(",", (char **)event->tools) : NULL;
    g_autofree char *name = g_strjoin(" ", event->to_backend ? "tools/call" : names[event->kind],
                                      event->kind == EVENT_INVOKE ? tools : NULL, NULL);
    size_t span = open_message(self, NULL, 2);
    put_id(self, "traceId", 1, event->trace.trace_id);
    put_id(self, "spanId", 2, event->trace.span_id);
    put_id(self, "parentSpanId", 4, event->trace.parent_id);
    put_text(self, "name", 5, name);
    put_number(self, "kind", 6, event->to_backend ? KIND_CLIENT : KIND_SERVER);
    put_time(self, "startTimeUnixNano", 7, event->at);
    put_time(self, "endTimeUnixNano", 8, event->at + event->micros);
    put_span_attributes(self, event, tools);
    if (event->failed) {
        size_t status = open_message(self, "status", 15);
        put_number(self, "code", 3, STATUS_ERROR);
        close_message(self, status);
    }
    close_message(self, span);
}

static void put_resource(Encoder *self, GHashTable *attributes) {
    size_t resource = open_message(self, "resource", 1);
    open_list(self, "attributes");
    GHashTableIter it;
    g_hash_table_iter_init(&it, attributes);
    for (void *name = NULL, *value = NULL; g_hash_table_iter_next(&it, &name, &value);)
        put_attribute(self, 1, name, value, 0);
    close_list(self);
    close_message(self, resource);
}

static void put_scope_spans(Encoder *self, const QueueBatch *batch) {
    size_t scope_spans = open_message(self, NULL, 2);
    size_t scope = open_message(self, "scope", 1);
    put_text(self, "name", 1, "switchboard");
    close_message(self, scope);
    open_list(self, "spans");
    for (size_t i = 0; i < batch->count; i++)
        put_span(self, batch->items[i]);
    close_list(self);
    close_message(self, scope_spans);
}

GString *otlp_encode(const OtelSettings *settings, const QueueBatch *batch) {
    Encoder self = {g_string_new(settings->protobuf ? "" : "{"), settings->protobuf};
    open_list(&self, "resourceSpans");
    size_t resource_spans = open_message(&self, NULL, 1);
    put_resource(&self, settings->resource);
    open_list(&self, "scopeSpans");
    put_scope_spans(&self, batch);
    close_list(&self);
    close_message(&self, resource_spans);
    close_list(&self);
    return self.protobuf ? self.out : g_string_append_c(self.out, '}');
}
