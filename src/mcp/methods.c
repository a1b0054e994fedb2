#include "mcp/methods.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/negotiate.h"
#include "mcp/resources/resources.h"
#include "mcp/subscription.h"
#include "mcp/tools/exposed.h"
#include "mcp/tools/meta_tools.h"

#define MAX_QUOTED_CHARS 100

/* Resources and prompts are always declared: the handshake does not wait to learn whether a backend has any.
 */
static void write_greeting(const HostRequest *request, GString *out) {
    bool notifies = request_is_modern(request) || request->peer.hears_changes;
    Span changing = span_of(notifies ? "{\"listChanged\":true}" : "{}");
    write_object(out, "capabilities");
    write_span(out, "tools", changing);
    write_span(out, "resources", changing);
    write_span(out, "prompts", changing);
    if (request->revision >= REVISION_2025_03_26)
        write_span(out, "completions", span_of("{}"));
    g_autoptr(Scope) scope = service_scope(request->service, &request->peer.identity->caller);
    if (request->peer.session.draws_apps && exposes_any(scope->catalog->config))
        write_span(out, "extensions", span_of("{\"" APPS_EXTENSION "\":{}}"));
    write_object_end(out);
    g_autofree char *instructions = meta_tools_instructions(scope);
    write_string(out, "instructions", instructions);
}

static bool initialize(HostRequest *request, GString *out) {
    g_autofree char *offered = span_string(request_param(request, "protocolVersion"));
    if (!offered)
        return request_fail(request, RPC_INVALID_PARAMS, "initialize needs a protocolVersion");
    Revision revision = revision_parse(offered);
    request->revision = revision && revision < REVISION_MODERN ? revision : REVISION_LAST_LEGACY;
    request->peer.session.revision = request->revision;
    host_session_read_capabilities(&request->peer.session, request_param(request, "capabilities"));
    write_string(out, "protocolVersion", revision_name(request->revision));
    write_span(out, "serverInfo", span_of(IMPLEMENTATION_JSON));
    write_greeting(request, out);
    return true;
}

static bool discover(HostRequest *request, GString *out) {
    write_span(out, "supportedVersions", span_of(MODERN_VERSIONS_JSON));
    write_greeting(request, out);
    return true;
}

static bool ping(G_GNUC_UNUSED HostRequest *request, G_GNUC_UNUSED GString *out) {
    return true;
}

#define LIST (METHOD_BOTH | METHOD_OWN | METHOD_CACHED)
#define OFFERS (METHOD_BOTH | METHOD_CACHED | METHOD_CATALOG) /* they stamp their results themselves */

static const Method methods[] = {
    {"tools/call", meta_tools_call, METHOD_BOTH | METHOD_CATALOG},
    {"tools/list", meta_tools_list_with_exposed, LIST},
    {"initialize", initialize, METHOD_LEGACY},
    {"ping", ping, METHOD_LEGACY},
    {"server/discover", discover, METHOD_MODERN | METHOD_OWN | METHOD_CACHED},
    {"subscriptions/listen", subscription_listen, METHOD_MODERN | METHOD_CATALOG | METHOD_LASTING},
    {"resources/list", resources_list, OFFERS},
    {"resources/templates/list", resources_list_templates, OFFERS},
    {"resources/read", resources_read, METHOD_BOTH | METHOD_CATALOG},
    {"prompts/list", prompts_list, OFFERS},
    {"prompts/get", prompts_get, METHOD_BOTH | METHOD_CATALOG},
    {"completion/complete", completion_complete, METHOD_BOTH | METHOD_CATALOG},
};

const Method *method_find(HostRequest *request) {
    bool modern = request_is_modern(request);
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        if ((methods[i].flags & (modern ? METHOD_MODERN : METHOD_LEGACY)) &&
            span_is_string(request->message->method, methods[i].name))
            return &methods[i];
    g_autofree char *name = span_string(request->message->method);
    g_autofree char *brief = text_cut(name, MAX_QUOTED_CHARS);
    g_autofree char *text = g_strconcat("Method not found: ", brief, NULL);
    request_reject(request, modern ? 404 : 200, RPC_METHOD_NOT_FOUND, text, (Span){0});
    return NULL;
}

GString *method_run(const Method *method, HostRequest *request) {
    /* Every list is one page, so any cursor is one that we never gave. */
    if ((method->flags & METHOD_CACHED) && span_type(request_param(request, "cursor")) > SPAN_NULL) {
        request_fail(request, RPC_INVALID_PARAMS, "Invalid cursor");
        return NULL;
    }
    if (method->flags & METHOD_CATALOG)
        service_start(request->service);
    g_autoptr(GString) line = g_string_append(g_string_sized_new(512), "{\"jsonrpc\":\"2.0\"");
    write_span(line, "id", request->message->id);
    write_object(line, "result");
    if (!method->handle(request, line))
        return NULL;
    if ((method->flags & METHOD_CACHED) && request_is_modern(request)) {
        write_int(line, "ttlMs", 0);
        write_string(line, "cacheScope", "private");
    }
    if (method->flags & METHOD_OWN)
        request_stamp(request, line);
    g_string_append(line, "}}");
    return g_steal_pointer(&line);
}
