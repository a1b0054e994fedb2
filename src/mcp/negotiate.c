#include "mcp/negotiate.h"

#include "base/json/writer.h"
#include "protocol/header_value.h"

#define VERSION_HEADER "MCP-Protocol-Version"

static bool is_legacy(Revision revision) {
    return revision != REVISION_UNKNOWN && revision < REVISION_MODERN;
}

Revision negotiate_legacy_revision(const Peer *peer) {
    if (peer->session.revision)
        return peer->session.revision;
    const char *named = peer_header(peer, VERSION_HEADER);
    if (named)
        return revision_parse(named);
    return peer->header ? REVISION_2025_03_26 : REVISION_LAST_LEGACY;
}

static bool check_header(HostRequest *request, const char *name, Span in_body, bool may_be_encoded) {
    const char *header = peer_header(&request->peer, name);
    g_autofree char *value = !header          ? NULL
                             : may_be_encoded ? header_value_decode(header)
                                              : g_strstrip(g_strdup(header));
    if (value && span_is_string(in_body, value))
        return true;
    g_autofree char *text = g_strdup_printf("The %s header %s", name,
                                            !header  ? "is missing"
                                            : !value ? "is not valid Base64"
                                                     : "differs from the body");
    return request_reject(request, 400, RPC_HEADER_MISMATCH, text, (Span){0});
}

static bool check_headers(HostRequest *request, Span version) {
    Span method = request->message->method;
    bool by_name = span_is_string(method, "tools/call") || span_is_string(method, "prompts/get");
    Span name = by_name                                    ? request_param(request, "name")
                : span_is_string(method, "resources/read") ? request_param(request, "uri")
                                                           : (Span){0};
    return check_header(request, VERSION_HEADER, version, false) &&
           check_header(request, "Mcp-Method", method, false) &&
           (!name.data || check_header(request, "Mcp-Name", name, true));
}

static bool check_version(HostRequest *request, Span version) {
    if (span_is_string(version, revision_name(REVISION_MODERN)))
        return true;
    g_autoptr(GString) data = g_string_new("{\"supported\":" MODERN_VERSIONS_JSON);
    write_span(data, "requested", version);
    write_object_end(data);
    return request_reject(request, 400, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version",
                          span_of(data->str));
}

bool negotiate_revision(HostRequest *request) {
    Peer *peer = &request->peer;
    Span version = span_get(request->meta, META_VERSION);
    const char *named = peer_header(peer, VERSION_HEADER);
    if (!version.data && (!named || is_legacy(revision_parse(named))) &&
        !span_is_string(request->message->method, "server/discover")) {
        request->revision = negotiate_legacy_revision(peer);
        return true;
    }
    request->revision = REVISION_MODERN;
    Span capabilities = span_get(request->meta, META_CAPABILITIES);
    if (span_type(version) != SPAN_STRING || span_type(capabilities) != SPAN_OBJECT)
        return request_reject(request, 400, RPC_INVALID_PARAMS,
                              "params._meta must hold " META_VERSION " and " META_CAPABILITIES
                              ", unless the request names a revision from 2024-11-05 to 2025-11-25",
                              (Span){0});
    host_session_read_capabilities(&peer->session, capabilities);
    return (!peer->header || check_headers(request, version)) && check_version(request, version);
}
