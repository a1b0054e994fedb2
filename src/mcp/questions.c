#include "mcp/questions.h"

#include "base/plain_error.h"

bool question_fail(Deadline deadline, GError **error) {
    if (deadline_passed(deadline))
        return fail_plainly(error, SB_ERROR_TIMEOUT, "the user did not answer in time");
    return fail_plainly(error, SB_ERROR_CANCELLED, "the question was withdrawn before the user answered");
}

static void withdraw(const Peer *peer, Span id) {
    g_autofree char *params = g_strdup_printf("{\"requestId\":%.*s}", SPAN_ARG(id));
    g_autoptr(GString) line = message_request((Span){0}, "notifications/cancelled", span_of(params));
    peer->send(line, SEND_OR_WAIT, peer->data);
}

Message *question_ask(RequestTable *requests, const Peer *peer, const char *method, Span params,
                      Deadline deadline, Cancel *cancel, GError **error) {
    g_autofree char *id = random_token(12);
    g_autofree char *quoted_id = g_strconcat("\"", id, "\"", NULL);
    g_auto(Expected) answer = {0};
    request_table_expect(requests, &answer, peer->conversation, id);
    g_auto(CancelWatch) cancelled = {0};
    g_auto(CancelWatch) closing = {0};
    g_auto(CancelWatch) gone = {0};
    cancel_chain(cancel, &cancelled, &answer.settled);
    cancel_chain(request_table_closing(requests), &closing, &answer.settled);
    cancel_chain(peer->hangup, &gone, &answer.settled);

    g_autoptr(GString) line = message_request(span_of(quoted_id), method, params);
    bool sent = !cancel_requested(&answer.settled) && peer->send(line, SEND_OR_WAIT, peer->data);
    Message *response = sent ? expected_wait(&answer, deadline) : NULL;
    if (response)
        return response;
    if (sent)
        withdraw(peer, span_of(quoted_id));
    question_fail(deadline, error);
    return NULL;
}
