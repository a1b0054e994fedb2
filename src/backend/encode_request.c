/* Writing a message as the session's revision and transport want it. */
#include "backend/param_headers.h"
#include "backend/session.h"
#include "base/json/writer.h"
#include "protocol/header_value.h"

#include <string.h>

#define MAX_TRACE_BYTES 512

void session_write_extensions(const BackendSession *self, GString *out) {
    if (self->owner.exposed && sole_host_abilities(self->owner.host).apps)
        write_span(out, "extensions",
                   span_of("{\"" APPS_EXTENSION "\":{\"mimeTypes\":[\"text/html;profile=mcp-app\"]}}"));
}

static void write_meta(GString *out, const BackendSession *self, const Call *call, gint64 id) {
    size_t before = out->len;
    write_object(out, "_meta");
    size_t empty = out->len;
    write_members(out, call->meta,
                  NAMES("progressToken", META_VERSION, META_CAPABILITIES, META_CLIENT_INFO, META_LOG_LEVEL));
    /* Also when the host wants no progress, since it renews our own timeout. */
    if (id && (call->host.progress || g_str_equal(call->method, "tools/call")))
        write_int(out, "progressToken", id);
    if (self->revision == REVISION_MODERN && id) {
        write_string(out, META_VERSION, revision_name(self->revision));
        write_span(out, META_CLIENT_INFO, span_of(IMPLEMENTATION_JSON));
        write_object(out, META_CAPABILITIES);
        write_span(out, "elicitation", call->host.elicitation);
        if (call->host.modern ? call->host.roots : sole_host_abilities(self->owner.host).roots)
            write_span(out, "roots", span_of("{}"));
        session_write_extensions(self, out);
        write_object_end(out);
    }
    if (out->len == empty)
        g_string_truncate(out, before);
    else
        write_object_end(out);
}

static void add_header(GStrvBuilder *headers, const char *name, const char *value) {
    g_autofree char *encoded = header_value_encode(value);
    g_autofree char *header = g_strconcat(name, ": ", encoded, NULL);
    g_strv_builder_add(headers, header);
}

/* HTTP instrumentation reads the trace context only from headers. */
static void add_trace_headers(GStrvBuilder *headers, Span meta) {
    for (const char *const *name = NAMES("traceparent", "tracestate"); *name; name++) {
        g_autofree char *value = span_string(span_get(meta, *name));
        g_autofree char *encoded =
            value && strlen(value) <= MAX_TRACE_BYTES ? header_value_encode(value) : NULL;
        if (encoded && g_str_equal(encoded, value))
            add_header(headers, *name, value);
    }
}

/* `call` is NULL for a message that has no method. */
static GStrv headers_for(const BackendSession *self, const Call *call) {
    if (self->kind == TRANSPORT_STDIO || self->revision == REVISION_UNKNOWN)
        return NULL;
    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();
    if (call)
        add_trace_headers(headers, call->meta);
    if (self->kind == TRANSPORT_HTTP)
        add_header(headers, "MCP-Protocol-Version", revision_name(self->revision));
    if (call && self->revision == REVISION_MODERN) {
        enum { NAME, URI, ARGUMENTS, FIELDS };
        Span field[FIELDS];
        span_pick(call->params, NAMES("name", "uri", "arguments"), field);
        g_autofree char *name = span_string(field[NAME].data ? field[NAME] : field[URI]);
        add_header(headers, "Mcp-Method", call->method);
        if (name)
            add_header(headers, "Mcp-Name", name);
        param_headers_add(headers, call->input_schema, field[ARGUMENTS]);
    }
    return g_strv_builder_end(headers);
}

Outgoing session_encode_request(const BackendSession *self, const Call *call, gint64 id) {
    if (!call)
        return (Outgoing){.headers = headers_for(self, NULL)};
    GString *line = g_string_append(g_string_sized_new(call->params.size + 256), "{\"jsonrpc\":\"2.0\"");
    if (id)
        write_int(line, "id", id);
    write_string(line, "method", call->method);
    write_object(line, "params");
    write_members(line, call->params, NULL);
    write_meta(line, self, call, id);
    write_object_end(line);
    write_object_end(line);
    return (Outgoing){id, line, headers_for(self, call), 0};
}
