#include "backend/handshake.h"

#include "backend/context/roots.h"
#include "base/json/writer.h"
#include "protocol/server_info.h"

/* Silence may be a legacy server that ignores the probe, or any server that is still starting. */
#define PROBE_SECONDS 3
#define REMOTE_SECONDS 30 /* a remote backend has nothing to download */

typedef struct {
    const TransportSetup *setup;
    const SessionOwner *owner;
    Cancel *cancel;
    double seconds;
    BackendSession *session;
    Failure failure; /* of the latest request */
    GError *error;
} Opening;

static bool connect_by(Opening *self, TransportKind kind) {
    g_clear_pointer(&self->session, session_free);
    g_clear_error(&self->error);
    BackendSession *session = self->session = session_new(self->setup, self->owner, kind);
    if (kind == TRANSPORT_STDIO)
        session->transport = stdio_transport_new(&session->setup, &self->error);
    else if (kind == TRANSPORT_SSE)
        session->transport =
            sse_transport_new(&session->setup, deadline_in(self->seconds), self->cancel, &self->error);
    else
        session->transport = streamable_transport_new(&session->setup);
    return session->transport;
}

static Message *request(Opening *self, const char *method, const char *params, double seconds) {
    g_clear_error(&self->error);
    Call call = {.method = method, .params = span_of(params), .cancel = self->cancel};
    Message *response = session_request(self->session, &call, seconds, &self->failure, &self->error);
    if (response && response->error.data) {
        g_autofree char *text = span_string(span_get(response->error, "message"));
        fail(&self->error, SB_ERROR_FAILED, "it refused %s: %s (%d)", method, text ? text : "",
             message_error_code(response));
    }
    return response;
}

static void keep_greeting(BackendSession *session, Span result) {
    Span capabilities = span_get(result, "capabilities");
    session->instructions = span_string(span_get(result, "instructions"));
    session->capabilities = span_type(capabilities) == SPAN_OBJECT ? span_dup(capabilities) : NULL;
    session->server_info = server_info_keep(session->revision == REVISION_MODERN
                                                ? span_get(span_get(result, "_meta"), META_SERVER_INFO)
                                                : span_get(result, "serverInfo"));
}

static bool names_modern(Span versions) {
    for (SpanIter it = span_iter(versions); span_next(&it);)
        if (span_is_string(it.value, revision_name(REVISION_MODERN)))
            return true;
    return false;
}

static bool discover(Opening *self, double seconds) {
    BackendSession *session = self->session;
    session->revision = REVISION_MODERN;
    g_autoptr(Message) response = request(self, "server/discover", NULL, seconds);
    if (response && names_modern(span_get(span_get(response->error, "data"), "supported"))) {
        message_free(response);
        response = request(self, "server/discover", NULL, seconds);
    }
    if (!response || !names_modern(span_get(response->result, "supportedVersions"))) {
        session->revision = REVISION_UNKNOWN;
        return !self->error &&
               fail(&self->error, SB_ERROR_FAILED, "it does not speak %s", revision_name(REVISION_MODERN));
    }
    keep_greeting(session, response->result);
    if (span_is_true(span_get(span_get(span_of(session->capabilities), "tools"), "listChanged"))) {
        Call listen = {.method = "subscriptions/listen",
                       .params = span_of("{\"notifications\":{\"toolsListChanged\":true}}")};
        Transport *transport = session->transport;
        transport->ops->listen(
            transport,
            session_encode_request(session, &listen, pending_calls_next_id(session->setup.pending)));
    }
    return true;
}

/* Only what we can relay, so that a server which has another way takes that. */
static void write_capabilities(GString *out, const BackendSession *session, HostAbilities host) {
    write_object(out, "capabilities");
    if (host.forms || host.urls) {
        write_object(out, "elicitation");
        write_span(out, "form", span_of(host.forms ? "{}" : NULL));
        write_span(out, "url", span_of(host.urls ? "{}" : NULL));
        write_object_end(out);
    }
    if (host.roots)
        write_span(out, "roots", span_of("{\"listChanged\":true}"));
    session_write_extensions(session, out);
    write_object_end(out);
}

static bool initialize(Opening *self) {
    BackendSession *session = self->session;
    g_autoptr(GString) params = g_string_new("{");
    write_string(params, "protocolVersion", revision_name(REVISION_LAST_LEGACY));
    HostAbilities host = sole_host_abilities(self->owner->host);
    write_capabilities(params, session, host);
    write_span(params, "clientInfo", span_of(IMPLEMENTATION_JSON));
    write_object_end(params);
    g_autoptr(Message) response = request(self, "initialize", params->str, self->seconds);
    if (self->error)
        return false;
    g_autofree char *version = span_string(span_get(response->result, "protocolVersion"));
    Revision revision = g_strcmp0(version, "2024-10-07") == 0 ? REVISION_2024_11_05 : revision_parse(version);
    if (revision == REVISION_UNKNOWN)
        return fail(&self->error, SB_ERROR_FAILED, "it speaks an unknown MCP revision (%.40s)",
                    version ? version : "none named");
    session->revision = MIN(revision, REVISION_LAST_LEGACY);
    keep_greeting(session, response->result);
    if (host.roots)
        roots_begin(session);

    Transport *transport = session->transport;
    Outgoing initialized = session_encode_request(session, &(Call){.method = "notifications/initialized"}, 0);
    initialized.wait = deadline_in(PROBE_SECONDS);
    transport->ops->send(transport, initialized);
    transport->ops->listen(transport, session_encode_request(session, NULL, 0));
    return true;
}

static bool has_died(const Opening *self) {
    return self->failure.scope == FAILURE_SESSION && !cancel_requested(self->cancel);
}

static bool open_command(Opening *self, Era era) {
    if (!connect_by(self, TRANSPORT_STDIO))
        return false;
    if (era != ERA_UNKNOWN)
        return era == ERA_MODERN ? discover(self, self->seconds) : initialize(self);
    if (discover(self, MIN(self->seconds, PROBE_SECONDS)))
        return true;
    bool silent = error_is(self->error, SB_ERROR_TIMEOUT);
    if (!has_died(self) && initialize(self))
        return true;
    if (has_died(self)) /* some legacy servers exit on any request before `initialize` */
        return connect_by(self, TRANSPORT_STDIO) && initialize(self);
    return silent && error_is(self->error, SB_ERROR_FAILED) && discover(self, self->seconds);
}

/* Whether the failed probe came from the server itself, and so says something of its era. */
static bool probe_was_refused(const Opening *self) {
    int status = self->failure.http_status;
    if (status)
        return status != 401 && status != 403 && status != 429 && status <= 501;
    return error_is(self->error, SB_ERROR_FAILED) || error_is(self->error, SB_ERROR_BROKEN);
}

static bool open_remote(Opening *self, Era era) {
    connect_by(self, TRANSPORT_HTTP);
    if (era != ERA_LEGACY) {
        if (discover(self, self->seconds))
            return true;
        if (era == ERA_MODERN || !probe_was_refused(self))
            return false;
        connect_by(self, TRANSPORT_HTTP); /* forgets any session id that the probe was given */
    }
    if (initialize(self))
        return true;
    int status = self->failure.http_status;
    if (status != 400 && status != 404 && status != 405)
        return false;
    g_autoptr(GError) first = g_steal_pointer(&self->error);
    if (connect_by(self, TRANSPORT_SSE))
        return initialize(self);
    if (!error_is(self->error, SB_ERROR_UNAUTHORIZED)) {
        g_error_free(self->error);
        self->error = g_steal_pointer(&first);
    }
    return false;
}

static bool open_session(Opening *self, Era remembered) {
    const ServerSpec *spec = self->setup->spec;
    if (spec->transport == TRANSPORT_SSE)
        return connect_by(self, TRANSPORT_SSE) && initialize(self);
    if (spec->transport == TRANSPORT_HTTP)
        return open_remote(self, spec->era);
    if (open_command(self, spec->era ? spec->era : remembered))
        return true;
    /* It may have been upgraded since. */
    return !spec->era && remembered && error_is(self->error, SB_ERROR_FAILED) &&
           open_command(self, ERA_UNKNOWN);
}

BackendSession *handshake(const TransportSetup *setup, const SessionOwner *owner, Era *era, Cancel *cancel,
                          GError **error) {
    const ServerSpec *spec = setup->spec;
    Opening opening = {setup, owner, cancel,
                       .seconds = spec->url ? MIN(spec->start_seconds, REMOTE_SECONDS) : spec->start_seconds};
    if (open_session(&opening, *era)) {
        *era = opening.session->revision == REVISION_MODERN ? ERA_MODERN : ERA_LEGACY;
        return opening.session;
    }
    *era = ERA_UNKNOWN;
    g_clear_pointer(&opening.session, session_free);
    g_propagate_error(error, opening.error);
    return NULL;
}
