#include "mcp/resources/resources.h"

#include "auth/audit_actor.h"
#include "base/json/writer.h"
#include "base/plain_error.h"
#include "base/text.h"
#include "mcp/resources/links.h"
#include "mcp/resources/lists.h"
#include "mcp/result_compat.h"
#include "mcp/tools/error_text.h"
#include "mcp/tools/exposed.h"
#include "mcp/wait_ready.h"

#include <string.h>

#define RPC_LEGACY_NO_RESOURCE (-32002)
#define ALIAS_SCHEME "switchboard:"

/* With no slash after the scheme, so that no client's URL parser normalises the URI inside. */
static char *alias_of(const Server *server, const char *uri) {
    return g_strconcat(ALIAS_SCHEME, server->spec->id, ":", uri, NULL);
}

/* The server that an alias names, and the URI as that knows it. NULL if it is no alias of one in scope. */
static const Server *read_alias(const Scope *scope, const char *alias, const char **uri) {
    const char *id = g_str_has_prefix(alias, ALIAS_SCHEME) ? alias + strlen(ALIAS_SCHEME) : NULL;
    const char *colon = id ? strchr(id, ':') : NULL;
    if (!colon)
        return NULL;
    g_autofree char *server_id = g_strndup(id, colon - id);
    *uri = colon + 1;
    return scope_server(scope, server_id);
}

static char *key_of_item(Span item, const char *key) {
    return span_type(span_get(item, "name")) == SPAN_STRING ? span_string(span_get(item, key)) : NULL;
}

/* Each URI, to the server that a read of it goes to: the first that lists it, unless another has given the
 * caller a link to it. */
static GHashTable *assign_uris(HostRequest *request, const Scope *scope, GStrv lists, const char *key) {
    GHashTable *readers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < scope->count; i++) {
        for (SpanIter it = span_iter(span_of(lists[i])); span_next(&it);) {
            char *uri = key_of_item(it.value, key);
            const Server *first = uri ? g_hash_table_lookup(readers, uri) : NULL;
            const Server *linked =
                first ? links_find(request->service->ephemeral, request->peer.identity, scope, uri) : NULL;
            if (uri)
                g_hash_table_insert(readers, uri,
                                    (Server *)(linked  ? linked
                                               : first ? first
                                                       : scope->servers[i]));
        }
    }
    exposed_claim_apps(scope, readers);
    return readers;
}

/* The protocol has no word for a list that is not whole, and an error would cost the other servers theirs. */
static void stamp_list(const HostRequest *request, const GString *gaps, GString *out) {
    if (g_str_equal(gaps->str, "{}")) {
        request_stamp(request, out);
        return;
    }
    g_autoptr(GString) stamp = g_string_new("{");
    request_stamp(request, stamp);
    write_object_end(stamp);
    write_members(out, span_of(stamp->str), NAMES("_meta"));
    write_object(out, "_meta");
    write_members(out, span_get(span_of(stamp->str), "_meta"), NULL);
    write_span(out, "switchboard/incomplete", span_of(gaps->str));
    write_object_end(out);
}

/* Lists every server's items. One that lacks a name or its `key`, or that its server repeats, is left out. */
static bool write_offers(HostRequest *request, const ListKind *kind, const char *key, GString *out) {
    g_autoptr(Scope) scope = wait_ready_scope(request);
    g_autoptr(GString) gaps = g_string_new("{");
    g_auto(GStrv) lists = lists_gather(request->service, scope, kind, &request->cancel, gaps);
    write_object_end(gaps);
    g_autoptr(GHashTable) readers = g_str_equal(key, "name") ? NULL : assign_uris(request, scope, lists, key);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    write_array(out, kind->member);
    for (size_t i = 0; i < scope->count; i++) {
        const Server *server = scope->servers[i];
        for (SpanIter it = span_iter(span_of(lists[i])); span_next(&it);) {
            g_autofree char *own = key_of_item(it.value, key);
            if (!own)
                continue;
            /* One that looks like an alias gets one too, or it would be read from the server that it names.
             */
            bool plain = readers && g_hash_table_lookup(readers, own) == server &&
                         !g_str_has_prefix(own, ALIAS_SCHEME);
            char *shown = plain     ? g_strdup(own)
                          : readers ? alias_of(server, own)
                                    : g_strconcat(server->spec->id, ".", own, NULL);
            if (!g_hash_table_add(seen, shown))
                continue;
            write_object(out, NULL);
            write_string(out, key, shown);
            write_members(out, it.value, NAMES(key));
            write_object_end(out);
        }
    }
    write_array_end(out);
    stamp_list(request, gaps, out);
    return true;
}

bool resources_list(HostRequest *request, GString *out) {
    return write_offers(request, LIST_RESOURCES, "uri", out);
}

bool resources_list_templates(HostRequest *request, GString *out) {
    return write_offers(request, LIST_TEMPLATES, "uriTemplate", out);
}

bool prompts_list(HostRequest *request, GString *out) {
    return write_offers(request, LIST_PROMPTS, "name", out);
}

static bool fail_unknown_uri(HostRequest *request, Span uri, const char *text) {
    g_autoptr(GString) data = g_string_new("{");
    write_span(data, "uri", uri);
    write_object_end(data);
    int code = request_is_modern(request) ? RPC_INVALID_PARAMS : RPC_LEGACY_NO_RESOURCE;
    return request_reject(request, 200, code, text, span_of(data->str));
}

static bool relay_error(HostRequest *request, const Server *server, ResultKind kind,
                        const Message *response) {
    int code = message_error_code(response);
    g_autofree char *text = error_text_of_response(server, response);
    if (kind == RESULT_OF_RESOURCE && (code == RPC_LEGACY_NO_RESOURCE || code == RPC_INVALID_PARAMS))
        return fail_unknown_uri(request, request_param(request, "uri"), text);
    /* Other codes speak of our exchange with the backend, and the host would take them for its own. */
    return request_fail(request, code == RPC_INVALID_PARAMS ? code : RPC_INTERNAL_ERROR, "%s", text);
}

/* A host looks in the contents for the URI that it asked for. */
static char *rename_contents(Span result, Span own_uri, Span alias) {
    g_autofree char *own = span_string(own_uri);
    GString *out = g_string_new("{");
    write_array(out, "contents");
    for (SpanIter it = span_iter(span_get(result, "contents")); span_next(&it);) {
        Span uri = span_get(it.value, "uri");
        write_object(out, NULL);
        write_span(out, "uri", span_is_string(uri, own) ? alias : uri);
        write_members(out, it.value, NAMES("uri"));
        write_object_end(out);
    }
    write_array_end(out);
    write_members(out, result, NAMES("contents"));
    write_object_end(out);
    return g_string_free(out, FALSE);
}

/* A completion comes with each key that is pressed, and reads nothing, so it has no audit record. */
static Message *call_audited(HostRequest *request, const Server *server, ResultKind kind, const Call *call,
                             GError **error) {
    Service *service = request->service;
    const Identity *identity = request->peer.identity;
    if (kind == RESULT_OF_COMPLETION)
        return backends_call(service->backends, server->spec, identity->caller.user, call, error);
    AuditedCall audited = {.record = {identity_actor(identity),
                                      kind == RESULT_OF_RESOURCE ? "resource.read" : "prompt.get",
                                      .target = server->spec->id}};
    g_autoptr(GString) asked = g_string_new("{");
    write_members(asked, call->params, NAMES("inputResponses", "requestState"));
    write_object_end(asked);
    audit_call_arguments(service->audit, &audited, server->spec, span_of(asked->str));
    Message *response = NULL;
    if (audit_call_start(service->audit, &audited))
        response = backends_call(service->backends, server->spec, identity->caller.user, call, error);
    else
        fail_plainly(error, SB_ERROR_UNAVAILABLE, "the request cannot be written to the audit log");
    const char *outcome = !response              ? call_may_have_run(*error) ? "broken" : "unreached"
                          : response->error.data ? "error"
                                                 : "ok";
    audit_call_end(service->audit, &audited, outcome, NULL);
    return response;
}

/* Sends the host's request on, with the member `key` of its params set to `value`. */
static bool relay(HostRequest *request, const Server *server, ResultKind kind, const char *key, Span value,
                  GString *out) {
    const Identity *identity = request->peer.identity;
    g_autofree char *method = span_string(request->message->method);
    g_autoptr(GString) params = g_string_new("{");
    write_span(params, key, value);
    write_members(params, request->message->params, NAMES(key, "_meta"));
    write_object_end(params);
    Call call = {.method = method,
                 .params = span_of(params->str),
                 .meta = request->meta,
                 .repeatable = true,
                 .cancel = &request->cancel,
                 .host = request_link(request)};
    g_autoptr(GError) error = NULL;
    g_autoptr(Message) response = call_audited(request, server, kind, &call, &error);
    if (!response) {
        g_autofree char *text = error_text_of_call(request->service, server, identity, error, true);
        return request_fail(request, RPC_INTERNAL_ERROR, "%s", text);
    }
    /* We declare completions for all backends, so one that has none simply suggests nothing. */
    bool none = kind == RESULT_OF_COMPLETION && message_error_code(response) == RPC_METHOD_NOT_FOUND;
    Span result = none ? span_of("{\"completion\":{\"values\":[]}}") : response->result;
    if (span_type(result) != SPAN_OBJECT)
        return relay_error(request, server, kind, response);
    links_remember(request->service->ephemeral, identity, server, result);
    Span asked = request_param(request, key);
    bool aliased = kind == RESULT_OF_RESOURCE && asked.data != value.data && !result_wants_input(result);
    g_autofree char *renamed = aliased ? rename_contents(result, value, asked) : NULL;
    result_compat_write(out, kind, renamed ? span_of(renamed) : result, request->revision);
    return true;
}

/* How well a listed URI or template accounts for `uri`: by being it, by its text before the first variable,
 * or at least by its scheme. 0 if it does not. */
static size_t affinity(const char *listed, const char *uri) {
    if (g_str_equal(listed, uri))
        return G_MAXSIZE;
    size_t fixed = strcspn(listed, "{");
    if (listed[fixed] && strncmp(listed, uri, fixed) == 0)
        return 2 + fixed;
    return g_ascii_strncasecmp(listed, uri, strcspn(listed, ":") + 1) == 0;
}

typedef struct {
    const Server *server;
    size_t affinity;
} Match;

static void match_offers(HostRequest *request, const Scope *scope, const ListKind *kind, const char *key,
                         const char *uri, Match *best) {
    g_auto(GStrv) lists = lists_gather(request->service, scope, kind, &request->cancel, NULL);
    for (size_t i = 0; i < scope->count; i++) {
        for (SpanIter it = span_iter(span_of(lists[i])); span_next(&it);) {
            g_autofree char *listed = span_string(span_get(it.value, key));
            size_t score = listed ? affinity(listed, uri) : 0;
            if (score > best->affinity)
                *best = (Match){scope->servers[i], score};
        }
    }
}

/* A URI may hold a secret, so it goes to one backend, and is never tried on each in turn. Sets
 * `own_uri` if it is an alias. */
static const Server *find_owner(HostRequest *request, const Scope *scope, const char *uri,
                                const char **own_uri) {
    const Server *linked = links_find(request->service->ephemeral, request->peer.identity, scope, uri);
    if (linked)
        return linked;
    if (g_str_has_prefix(uri, ALIAS_SCHEME))
        return read_alias(scope, uri, own_uri);
    const Server *provider = NULL;
    size_t providers = 0;
    for (size_t i = 0; i < scope->count; i++) {
        if (server_has_capability(scope->servers[i], "resources")) {
            provider = scope->servers[i];
            providers++;
        }
    }
    if (providers <= 1)
        return provider;
    Match best = {0};
    match_offers(request, scope, LIST_RESOURCES, "uri", uri, &best);
    if (best.affinity != G_MAXSIZE)
        match_offers(request, scope, LIST_TEMPLATES, "uriTemplate", uri, &best);
    return best.server;
}

/* Relays a request about the resource or template `uri`. */
static bool relay_by_uri(HostRequest *request, Span uri, ResultKind kind, const char *key, GString *out) {
    g_autofree char *text = span_string(uri);
    if (!text)
        return request_fail(request, RPC_INVALID_PARAMS, "`uri` must be a string");
    g_autoptr(Scope) scope = wait_ready_scope(request);
    g_autofree char *app_uri = NULL;
    const Server *server = exposed_app_server(scope, text, &app_uri);
    const char *own_uri = app_uri;
    server = server ? server : find_owner(request, scope, text, &own_uri);
    if (!server)
        return fail_unknown_uri(request, uri, "Resource not found");
    if (!own_uri)
        return relay(request, server, kind, key, request_param(request, key), out);
    bool in_ref = kind == RESULT_OF_COMPLETION;
    g_autoptr(GString) value = g_string_new(in_ref ? "{\"type\":\"ref/resource\",\"uri\":" : "");
    write_string(value, NULL, own_uri);
    if (in_ref)
        write_object_end(value);
    return relay(request, server, kind, key, span_of(value->str), out);
}

bool resources_read(HostRequest *request, GString *out) {
    return relay_by_uri(request, request_param(request, "uri"), RESULT_OF_RESOURCE, "uri", out);
}

/* A prompt's own name will do if only one server lists it: a backend's text refers to its prompts so. */
static const Server *find_sole_lister(HostRequest *request, const Scope *scope, const char *name) {
    g_auto(GStrv) lists = lists_gather(request->service, scope, LIST_PROMPTS, &request->cancel, NULL);
    const Server *found = NULL;
    for (size_t i = 0; i < scope->count; i++) {
        for (SpanIter it = span_iter(span_of(lists[i])); span_next(&it);) {
            if (!span_is_string(span_get(it.value, "name"), name))
                continue;
            if (found && found != scope->servers[i])
                return NULL;
            found = scope->servers[i];
        }
    }
    return found;
}

/* Relays a request about the prompt `name`, which stands in its params or, to complete it, in their `ref`. */
static bool relay_by_name(HostRequest *request, Span name, bool in_ref, GString *out) {
    g_autofree char *id = span_string(name);
    if (!id)
        return request_fail(request, RPC_INVALID_PARAMS, "`name` must be a string");
    const char *dot = strchr(id, '.');
    g_autofree char *server_id = g_strndup(id, dot ? dot - id : 0);
    const Caller *caller = &request->peer.identity->caller;
    g_autoptr(Scope) scope = wait_ready_scope_for(request->service, caller, server_id, &request->cancel);
    const Server *named = scope_server(scope, server_id);
    if (named && !named->listing) {
        g_autofree char *text = error_text_of_unlisted(request->service, named, request->peer.identity);
        return request_fail(request, RPC_INTERNAL_ERROR, "%s", text);
    }
    const Server *server = named ? named : find_sole_lister(request, scope, id);
    if (!server || !server_has_capability(server, "prompts"))
        return request_fail(request, RPC_INVALID_PARAMS,
                            "Unknown prompt: a prompt's name is \"server.prompt\"");
    g_autoptr(GString) value = g_string_new(in_ref ? "{\"type\":\"ref/prompt\",\"name\":" : "");
    write_string(value, NULL, id + (named ? strlen(server_id) + 1 : 0));
    if (in_ref)
        write_object_end(value);
    return relay(request, server, in_ref ? RESULT_OF_COMPLETION : RESULT_OF_PROMPT, in_ref ? "ref" : "name",
                 span_of(value->str), out);
}

bool prompts_get(HostRequest *request, GString *out) {
    return relay_by_name(request, request_param(request, "name"), false, out);
}

bool completion_complete(HostRequest *request, GString *out) {
    Span ref = request_param(request, "ref");
    if (span_is_string(span_get(ref, "type"), "ref/prompt"))
        return relay_by_name(request, span_get(ref, "name"), true, out);
    return relay_by_uri(request, span_get(ref, "uri"), RESULT_OF_COMPLETION, "ref", out);
}
