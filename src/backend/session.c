#include "backend/session.h"

#include "backend/context/roots.h"
#include "base/json/writer.h"

#define ASK_SECONDS 600
#define MAX_INPUT_ROUNDS 10

/* Takes `line`, a response to the backend's request. */
static void respond(BackendSession *self, GString *line) {
    Outgoing message = session_encode_request(self, NULL, 0);
    message.line = line;
    Transport *transport = self->transport;
    if (transport)
        transport->ops->send(transport, message);
    else
        outgoing_clear(&message); /* it spoke before it was spoken to */
}

static void note_refusal(BackendSession *self, Want want) {
    if (want != WANT_KINDS)
        self->owner.refused(want, self->owner.data);
}

/* A request that needs no caller. */
static void answer_request(BackendSession *self, const Message *request) {
    Want want = want_of_method(request->method);
    g_autofree char *roots = want == WANT_ROOTS ? roots_give(self) : NULL;
    if (!roots || sole_host_abilities(self->owner.host).probes)
        note_refusal(self, want);
    if (roots || span_is_string(request->method, "ping")) {
        respond(self, message_result(request->id, span_of(roots ? roots : "{}")));
    } else if (want == WANT_ELICITATION) {
        respond(self, message_error(request->id, RPC_INVALID_REQUEST,
                                    "Switchboard cannot tell which caller this question is for", (Span){0}));
    } else {
        respond(self, message_error(request->id, RPC_METHOD_NOT_FOUND,
                                    "Switchboard does not relay this request", (Span){0}));
    }
}

static void on_stray(const Message *message, void *data) {
    BackendSession *self = data;
    if (span_is_string(message->method, "notifications/tools/list_changed")) {
        self->changes++;
        self->owner.tools_changed(self->owner.data);
    }
    if (message->kind == MESSAGE_REQUEST)
        answer_request(self, message);
}

static void on_closed(const GError *cause, void *data) {
    BackendSession *self = data;
    self->owner.closed(cause, self->owner.data);
}

/* Not `ping`, which the servers that make this necessary often do not know. */
static void send_barrier(gint64 id, void *data) {
    BackendSession *self = data;
    Transport *transport = self->transport;
    transport->ops->send(transport, session_encode_request(self, &(Call){.method = "tools/list"}, id));
}

BackendSession *session_new(const TransportSetup *setup, const SessionOwner *owner, TransportKind kind) {
    BackendSession *self = g_new(BackendSession, 1);
    *self = (BackendSession){.setup = *setup, .owner = *owner, .kind = kind};
    self->setup.pending =
        pending_calls_new(setup->spec, &(PendingCallsOwner){on_stray, on_closed, send_barrier, self});
    self->warm_up = WARM_UP_INIT;
    return self;
}

void session_free(BackendSession *self) {
    roots_end(self);
    Transport *transport = self->transport;
    if (transport)
        transport->ops->free(transport);
    pending_calls_free(self->setup.pending);
    g_free(self->instructions);
    g_free(self->capabilities);
    g_free(self->server_info);
    warm_up_clear(&self->warm_up);
    g_free(self);
}

static bool host_takes(const HostLink *host, Span params) {
    bool has_url = span_get(host->elicitation, "url").data;
    if (span_is_string(span_get(params, "mode"), "url"))
        return has_url;
    return host->elicitation.data && (!has_url || span_get(host->elicitation, "form").data);
}

static Message *ask_host(BackendSession *self, const HostLink *host, Span method, Span params,
                         GError **error) {
    Want want = want_of_method(method);
    if (want != WANT_ELICITATION)
        fail(error, SB_ERROR_FAILED, "it asks for %.*s, which Switchboard does not relay", SPAN_ARG(method));
    else if (!host->ask || !host_takes(host, params))
        fail(error, SB_ERROR_FAILED, "it needs to ask the user something, and this host cannot be asked");
    else
        return host->ask("elicitation/create", params, deadline_in(ASK_SECONDS), host->data, error);
    note_refusal(self, want);
    return NULL;
}

static void relay_question(BackendSession *self, const HostLink *host, const Message *question) {
    if (want_of_method(question->method) == WANT_ROOTS) {
        roots_ask(self, host, NULL);
        answer_request(self, question);
        return;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Message) answer = ask_host(self, host, question->method, question->params, &error);
    if (!answer) {
        respond(self, message_error(question->id, RPC_INVALID_REQUEST, error->message, (Span){0}));
    } else if (answer->result.data) {
        respond(self, message_result(question->id, answer->result));
    } else {
        g_autofree char *text = span_string(span_get(answer->error, "message"));
        respond(self, message_error(question->id, message_error_code(answer), text ? text : "refused",
                                    span_get(answer->error, "data")));
    }
}

static Message *await_response(BackendSession *self, const Call *call, PendingCall *waiting, double seconds,
                               Deadline cap, GError **error) {
    for (;;) {
        Message *message = pending_calls_wait(waiting, MIN(deadline_in(seconds), cap), call->cancel, error);
        if (!message || message->kind == MESSAGE_RESPONSE)
            return message;
        if (message->kind == MESSAGE_REQUEST)
            relay_question(self, &call->host, message);
        else if (call->host.progress)
            call->host.progress(message->params, call->host.data);
        message_free(message);
    }
}

static void notify_cancelled(BackendSession *self, const Call *call, gint64 id) {
    bool opening = g_str_equal(call->method, "initialize") || g_str_equal(call->method, "server/discover");
    if (opening || (self->kind == TRANSPORT_HTTP && self->revision == REVISION_MODERN))
        return; /* the one cannot be cancelled, and closing the response has cancelled the other */
    g_autofree char *params = g_strdup_printf("{\"requestId\":%" G_GINT64_FORMAT "}", id);
    Call notice = {.method = "notifications/cancelled", .params = span_of(params)};
    Transport *transport = self->transport;
    transport->ops->send(transport, session_encode_request(self, &notice, 0));
}

/* Takes `cause`, and gives it back with what is now known of the call's fate. */
static GError *give_up(BackendSession *self, const Call *call, gint64 id, double seconds, GError *cause) {
    Transport *transport = self->transport;
    bool unsent = transport->ops->withdraw(transport, id);
    bool timed_out = error_is(cause, SB_ERROR_TIMEOUT);
    if (!unsent && (timed_out || error_is(cause, SB_ERROR_CANCELLED)))
        notify_cancelled(self, call, id);
    if (timed_out) {
        g_clear_error(&cause);
        fail(&cause, SB_ERROR_TIMEOUT, "it sent no %s for %g s",
             unsent ? "sign of reading its input" : "reply", seconds);
    }
    if (unsent && !error_is(cause, SB_ERROR_CANCELLED))
        cause->code = SB_ERROR_UNAVAILABLE;
    return cause;
}

Message *session_request(BackendSession *self, const Call *call, double seconds, Failure *failure,
                         GError **error) {
    PendingCall waiting = {.host = g_str_has_suffix(call->method, "/list") ? NULL : &call->host};
    Message *response = NULL;
    if (pending_calls_enter(self->setup.pending, &waiting, error)) {
        Transport *transport = self->transport;
        transport->ops->send(transport, session_encode_request(self, call, waiting.id));
        if (transport->ops->read_inline)
            transport->ops->read_inline(transport, waiting.id);
        GError *cause = NULL;
        double longest = MAX(seconds, self->setup.spec->max_call_seconds);
        Deadline cap = deadline_in(longest);
        response = await_response(self, call, &waiting, seconds, cap, &cause);
        pending_calls_leave(&waiting);
        if (!response)
            g_propagate_error(
                error, give_up(self, call, waiting.id, deadline_passed(cap) ? longest : seconds, cause));
    }
    *failure = (Failure){waiting.scope, waiting.http_status, false};
    return response;
}

/* For a modern backend's request for input. */
static char *answer_input(BackendSession *self, const HostLink *host, Span request, GError **error) {
    Span method = span_get(request, "method");
    if (want_of_method(method) == WANT_ROOTS && sole_host_abilities(self->owner.host).roots) {
        sole_host_await_roots(self->owner.host);
        return sole_host_roots(self->owner.host, NULL);
    }
    g_autoptr(Message) answer = ask_host(self, host, method, span_get(request, "params"), error);
    return !answer               ? NULL
           : answer->result.data ? span_dup(answer->result)
                                 : g_strdup("{\"action\":\"cancel\"}");
}

static void note_missing_capabilities(BackendSession *self, const Message *response) {
    Span required = span_get(span_get(response->error, "data"), "requiredCapabilities");
    for (Want want = WANT_ROOTS; want < WANT_KINDS; want++)
        if (span_get(required, want_capability(want)).data)
            note_refusal(self, want);
}

/* The call's params again, with the host's answers and the backend's state. */
static char *answer_inputs(BackendSession *self, const Call *call, Span result, GError **error) {
    g_autoptr(GString) params = g_string_new("{");
    write_members(params, call->params, NAMES("inputResponses", "requestState"));
    write_span(params, "requestState", span_get(result, "requestState"));
    SpanIter it = span_iter(span_get(result, "inputRequests"));
    if (it.in_object) {
        write_object(params, "inputResponses");
        while (span_next(&it)) {
            g_autofree char *key = span_string(it.key);
            g_autofree char *answer = answer_input(self, &call->host, it.value, error);
            if (!answer)
                return NULL;
            write_span(params, key, span_of(answer));
        }
        write_object_end(params);
    }
    return g_strconcat(params->str, "}", NULL);
}

Message *session_call(BackendSession *self, const Call *call, double seconds, Failure *failure,
                      GError **error) {
    Call round = *call;
    g_autofree char *params = NULL;
    for (int i = 0; i < MAX_INPUT_ROUNDS; i++) {
        g_autoptr(Message) response = session_request(self, &round, seconds, failure, error);
        failure->continued = i > 0;
        if (response && message_error_code(response) == RPC_MISSING_CAPABILITY)
            note_missing_capabilities(self, response);
        if (!response || self->revision != REVISION_MODERN || call->host.modern ||
            !span_is_string(span_get(response->result, "resultType"), "input_required"))
            return g_steal_pointer(&response);
        g_free(params);
        params = answer_inputs(self, call, response->result, error);
        if (!params)
            return NULL;
        round.params = span_of(params);
    }
    fail(error, SB_ERROR_LIMIT, "it still asks for input after %d rounds", MAX_INPUT_ROUNDS);
    return NULL;
}
