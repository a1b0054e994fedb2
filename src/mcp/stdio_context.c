#include "mcp/stdio_context.h"

#include "base/log.h"
#include "mcp/questions.h"

#define ANSWER_SECONDS 60

static void ask_for_roots(void *data) {
    StdioContext *self = data;
    for (int reasons = self->unasked; reasons;
         reasons = atomic_fetch_sub(&self->unasked, reasons) - reasons) {
        guint doubts = sole_host_doubts(self->host);
        g_autoptr(Message) answer = question_ask(self->requests, &self->peer, "roots/list", (Span){0},
                                                 deadline_in(ANSWER_SECONDS), NULL, NULL);
        if (!(answer && answer->result.data) && !cancel_requested(request_table_closing(self->requests)))
            log_warn("the host offers roots, but did not list them");
        sole_host_set_roots(self->host, doubts, answer ? answer->result : (Span){0});
    }
}

static void renew_roots(StdioContext *self) {
    sole_host_doubt_roots(self->host);
    if (self->unasked++ == 0 && !thread_pool_push(self->threads, ask_for_roots, self, NULL))
        self->unasked = 0;
}

static void hear_handshake(StdioContext *self, const Peer *peer, Span capabilities) {
    HostSession session = {0};
    host_session_read_capabilities(&session, capabilities);
    self->peer = *peer;
    self->shook_hands = true;
    self->has_roots = capabilities_have_roots(capabilities);
    sole_host_declare(self->host, (HostAbilities){.forms = session.takes_forms,
                                                  .urls = session.takes_urls,
                                                  .roots = self->has_roots,
                                                  .apps = session.draws_apps});
    /* It may not be asked before it says that it is initialized, but backends start now. */
    if (self->has_roots)
        sole_host_doubt_roots(self->host);
}

/* A modern host declares itself anew in each request, so a backend is offered whatever one may bring. */
static void hear_request(StdioContext *self, Span capabilities) {
    if (!capabilities_have_roots(capabilities))
        return;
    self->had_modern_roots = true;
    HostAbilities abilities = sole_host_abilities(self->host);
    abilities.roots = true;
    sole_host_declare(self->host, abilities);
}

void stdio_context_hear(StdioContext *self, const Peer *peer, const Message *message) {
    if (message->kind == MESSAGE_NOTIFICATION) {
        if (self->has_roots && (span_is_string(message->method, "notifications/initialized") ||
                                span_is_string(message->method, "notifications/roots/list_changed")))
            renew_roots(self);
    } else if (self->shook_hands) {
        return;
    } else if (span_is_string(message->method, "initialize")) {
        hear_handshake(self, peer, span_get(message->params, "capabilities"));
    } else if (!self->had_modern_roots) {
        hear_request(self, span_get(span_get(message->params, "_meta"), META_CAPABILITIES));
    }
}
