/* /mcp: Streamable HTTP, in both eras.
 *
 * A legacy session is all in its id, which is signed and bound to the caller. No replica keeps anything of
 * it, so it outlives a restart and needs no sticky routing; for the same reason it cannot be ended by DELETE.
 */
#include "auth/signed_token.h"
#include "base/bounds.h"
#include "base/json/writer.h"
#include "http/exchange.h"
#include "mcp/batch.h"
#include "mcp/subscription.h"
#include "mcp/tools/exposed.h"

#include <string.h>
#include <sys/socket.h>

#define SESSION_HEADER "Mcp-Session-Id"
#define PURPOSE "session"

static void issue_session(WebRequest *web, const HostSession *session) {
    g_autofree char *nonce = random_token(16);
    g_autoptr(GString) json = g_string_new("{");
    write_string(json, "n", nonce);
    write_string(json, "v", revision_name(session->revision));
    write_bool(json, "f", session->takes_forms);
    write_bool(json, "u", session->takes_urls);
    g_autoptr(Scope) scope = service_scope(web->service, &web->identity.caller);
    if (session->draws_apps)
        write_bool(json, "a", true);
    if (exposes_any(scope->catalog->config)) {
        char digest[HASH_SIZE];
        exposed_digest(scope, digest);
        write_string(json, "t", digest);
    }
    write_object_end(json);
    g_autofree char *caller = identity_key(&web->identity);
    g_autofree char *id = signed_token_make(web->service->store, PURPOSE, caller, json->str);
    web_add_header(web, SESSION_HEADER, id);
}

/* `digest`, unless NULL, gets that of the tools that were exposed at the handshake. */
static bool resume_session(WebRequest *web, const char *id, Peer *peer, char **digest) {
    g_autofree char *caller = identity_key(&web->identity);
    g_autofree char *json = signed_token_open_lasting(web->service->store, PURPOSE, caller, id);
    if (!json)
        return false;
    Span fields = span_of(json);
    g_autofree char *revision = span_string(span_get(fields, "v"));
    peer->session = (HostSession){revision_parse(revision), span_is_true(span_get(fields, "f")),
                                  span_is_true(span_get(fields, "u")), span_is_true(span_get(fields, "a"))};
    if (digest)
        *digest = span_string(span_get(fields, "t"));
    peer->conversation = id;
    /* An origin is only ever compared, so bits of the signature serve as one. */
    memcpy(&peer->origin, id + strlen(id) - sizeof peer->origin, sizeof peer->origin);
    return true;
}

static bool send_event(const GString *line, SendMode mode, void *data) {
    return web_event(data, line, mode);
}

static const char *read_header(const char *name, void *data) {
    return web_header(data, name);
}

static bool accepts(const WebRequest *web, const char *type, const char *family) {
    const char *header = web_header(web, "Accept");
    g_autofree char *accept = header ? g_ascii_strdown(header, -1) : NULL;
    return !accept || strstr(accept, type) || strstr(accept, family) || strstr(accept, "*/*");
}

static bool is_json(const char *content_type) {
    g_autofree char *type = content_type ? g_strndup(content_type, strcspn(content_type, ";")) : NULL;
    return type && g_ascii_strcasecmp(g_strstrip(type), "application/json") == 0;
}

static void refuse(WebRequest *web, int status, const char *text) {
    web_reply_take(web, status, "application/json",
                   message_error(span_of("null"), RPC_INVALID_REQUEST, text, (Span){0}));
}

static void reply(WebRequest *web, int status, GString *answer) {
    g_autoptr(GString) line = answer;
    if (web->exchange->memory.counted)
        exchange_begin_sending(web->exchange);
    if (line && status == MHD_HTTP_OK && !accepts(web, "application/json", "application/*")) {
        web_event(web, line, SEND_OR_WAIT);
        web_events_finish(web, NULL);
    } else if (!web_events_finish(web, line)) {
        if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
            web_add_header(web, "Retry-After", "1");
        else if (status == MHD_HTTP_TOO_MANY_REQUESTS)
            web_add_retry_after(web);
        if (line)
            web_reply_take(web, status, "application/json", g_steal_pointer(&line));
        else
            web_reply(web, status, NULL, "", 0);
    }
}

/* The library would hold an ordinary reply back until the handler returns. */
static void answer_early(const GString *line, void *data) {
    WebRequest *web = data;
    if (!accepts(web, "application/json", "application/*")) {
        web_event(web, line, SEND_OR_WAIT);
        web_events_finish(web, NULL);
    } else if (!web_events_finish(web, line)) {
        exchange_reply_directly(web->exchange, MHD_HTTP_OK, "application/json", line->str, line->len);
    }
    web->exchange->replied = true;
    shutdown(web->exchange->socket, SHUT_WR);
}

static void answer_post(WebRequest *web, const Peer *peer) {
    WebExchange *exchange = web->exchange;
    Frame body = {.text = exchange->body, .limit = MAX_MESSAGE_BYTES};
    /* The requests are copied out of the body, and are charged in its place. */
    reservation_clear(&exchange->memory);
    g_autoptr(MessageBatch) batch = message_batch_open(exchange->site->requests, peer, &body);
    exchange_release_body(exchange);
    const HostRequest *handshake = message_batch_request(batch, "initialize");
    if (peer->send && !handshake && message_batch_has_work(batch))
        web_events_allow(web);
    int status = 0;
    GString *line = message_batch_answer(batch, &exchange->memory, &status);
    if (handshake && handshake->peer.session.revision)
        issue_session(web, &handshake->peer.session);
    if (!exchange->replied)
        reply(web, status, line);
}

static bool offers_stream(WebRequest *web) {
    g_autoptr(Catalog) catalog = ingest_catalog(web->service->ingest);
    return exposes_any(catalog->config);
}

static void refuse_session(WebRequest *web) {
    refuse(web, MHD_HTTP_NOT_FOUND, "Unknown session; initialize again without " SESSION_HEADER);
}

static void post(WebRequest *web) {
    Peer peer = {.identity = &web->identity,
                 .hangup = web_hangup(web),
                 .send = accepts(web, "text/event-stream", "text/*") ? send_event : NULL,
                 .answer_early = answer_early,
                 .header = read_header,
                 .hears_changes = offers_stream(web),
                 .data = web};
    bool modern = revision_parse(web_header(web, "MCP-Protocol-Version")) == REVISION_MODERN;
    const char *session = modern ? NULL : web_header(web, SESSION_HEADER);
    if (!is_json(web_header(web, "Content-Type")))
        refuse(web, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "Content-Type must be application/json");
    else if (!peer.send && !accepts(web, "application/json", "application/*"))
        refuse(web, MHD_HTTP_NOT_ACCEPTABLE, "Accept must allow application/json or text/event-stream");
    else if (session && !resume_session(web, session, &peer, NULL))
        refuse_session(web);
    else
        answer_post(web, &peer);
}

static void open_stream(void *web) {
    web_events_open(web);
}

/* A legacy host's stream of notices. It holds a thread, so it is offered only where the tool list can change.
 */
static void get(WebRequest *web) {
    Peer peer = {.identity = &web->identity, .hangup = web_hangup(web), .send = send_event, .data = web};
    const char *session = web_header(web, SESSION_HEADER);
    g_autofree char *digest = NULL;
    if (!session || !offers_stream(web) || !accepts(web, "text/event-stream", "text/*")) {
        web_add_header(web, "Allow", "POST");
        web_refuse(web, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes POST");
    } else if (!resume_session(web, session, &peer, &digest)) {
        refuse_session(web);
    } else {
        int status = MHD_HTTP_OK;
        GString *refusal =
            subscription_stream(web->exchange->site->requests, &peer, digest, open_stream, &status);
        reply(web, status, refusal);
    }
}

const Route mcp_routes[] = {
    {"GET", "/mcp", GUARD_CALLER, get},
    {"POST", "/mcp", GUARD_CALLER, post},
    {0},
};
