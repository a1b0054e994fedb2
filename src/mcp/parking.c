/* Each message between the two requests is a JSON-RPC response to an unguessable id that is used once, so one
 * that a replica reads twice does no harm, and neither does a host that repeats its answer:
 *
 *   to the parked request    the state that the host was given: {"from": NAME, "answer": ...}
 *                            NAME/cancel
 *   to the repeated request  NAME/taken, since a replica cannot otherwise tell that the call is gone
 *                            NAME/reply: the response for the host
 *
 * They are addressed within the caller's identity, so a state is of no use to anyone else. */
#include "mcp/parking.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "mcp/limits.h"
#include "mcp/questions.h"

#define STATE_PREFIX "parked:"
#define QUESTION_KEY "question"
#define TAKEN_SECONDS 10
#define REMOTE_REPLY_SECONDS 86400 /* the longest call; only a replica that dies sends no reply */

struct Parking {
    char *conversation;
    char *listener; /* the NAME of the repeated request that waits for a reply; NULL while there is none */
    Expected cancellation;
    CancelWatch watch;
};

static char *conversation_of(const HostRequest *request) {
    g_autofree char *caller = identity_key(request->peer.identity);
    return g_strconcat(STATE_PREFIX, caller, NULL);
}

static Destination post(RequestTable *requests, const char *conversation, const char *name,
                        const char *suffix, Span result) {
    g_autofree char *address = g_strconcat(name, suffix, NULL);
    g_autoptr(GString) id = g_string_new(NULL);
    write_string(id, NULL, address);
    g_autoptr(GString) line = message_result(span_of(id->str), result);
    g_autoptr(Message) message = message_new((Span){line->str, line->len});
    return request_table_deliver(requests, conversation, message);
}

static void expect(RequestTable *requests, Expected *expected, const char *conversation, const char *name,
                   const char *suffix) {
    g_autofree char *address = g_strconcat(name, suffix, NULL);
    request_table_expect(requests, expected, conversation, address);
}

static void reply_to_listener(HostRequest *request, const GString *response) {
    Parking *self = request->parking;
    g_autofree char *listener = g_steal_pointer(&self->listener);
    cancel_unwatch(&self->watch);
    expected_clear(&self->cancellation);
    if (!listener || post(request->requests, self->conversation, listener, "/reply",
                          (Span){response->str, response->len}) != DELIVERED_NOWHERE)
        return;
    g_autoptr(GString) failure =
        message_error(request->message->id, RPC_INTERNAL_ERROR,
                      "The request has run, but its reply could not be passed between replicas: the store is "
                      "unavailable, or "
                      "it is past the limit of " G_STRINGIFY(
                          MAX_FORWARDED_MB) " MB. If it changes anything, do not repeat it.",
                      (Span){0});
    post(request->requests, self->conversation, listener, "/reply", span_of(failure->str));
}

static void reply(HostRequest *request, const GString *response) {
    if (request->parking) {
        reply_to_listener(request, response);
        return;
    }
    request->parking = g_new0(Parking, 1);
    request->parking->conversation = conversation_of(request);
    /* From here on the host may close the connection and use the id again, and means no cancellation by it.
     */
    cancel_unwatch(&request->hangup);
    atomic_store(&request->answered_early, true);
    request->peer.answer_early(response, request->peer.data);
}

static GString *write_interim(const HostRequest *request, const char *method, Span params,
                              const char *state) {
    g_autoptr(GString) result = g_string_new("{\"resultType\":\"input_required\",\"inputRequests\":{");
    write_object(result, QUESTION_KEY);
    write_string(result, "method", method);
    write_object(result, "params");
    if (g_str_equal(method, "elicitation/create") && !span_get(params, "mode").data)
        write_string(result, "mode", "form");
    write_members(result, params, NULL);
    g_string_append(result, "}}}");
    write_string(result, "requestState", state);
    write_object_end(result);
    return message_result(request->message->id, span_of(result->str));
}

static void take_listener(HostRequest *request, Span name) {
    Parking *self = request->parking;
    g_assert(!self->listener);
    self->listener = span_string(name);
    expect(request->requests, &self->cancellation, self->conversation, self->listener, "/cancel");
    cancel_chain(&self->cancellation.settled, &self->watch, &request->cancel);
    post(request->requests, self->conversation, self->listener, "/taken", span_of("{}"));
}

Message *parking_ask(HostRequest *request, const char *method, Span params, Deadline deadline,
                     GError **error) {
    g_autofree char *token = random_token(16);
    g_autofree char *state = g_strconcat(STATE_PREFIX, token, NULL);
    g_autofree char *conversation = conversation_of(request);
    g_auto(Expected) resumption = {0};
    request_table_expect(request->requests, &resumption, conversation, state);
    g_auto(CancelWatch) cancelled = {0};
    g_auto(CancelWatch) closing = {0};
    cancel_chain(&request->cancel, &cancelled, &resumption.settled);
    cancel_chain(request_table_closing(request->requests), &closing, &resumption.settled);
    if (cancel_requested(&resumption.settled)) {
        question_fail(deadline, error);
        return NULL;
    }
    g_autoptr(GString) interim = write_interim(request, method, params, state);
    reply(request, interim);
    g_autoptr(Message) resumed = expected_wait(&resumption, deadline);
    if (!resumed) {
        /* Nobody is left to be told the outcome, so the backend should not go on. */
        question_fail(deadline, error);
        cancel_request(&request->cancel);
        return NULL;
    }
    take_listener(request, span_get(resumed->result, "from"));
    g_autoptr(GString) response = message_result(span_of("0"), span_get(resumed->result, "answer"));
    return message_new(span_of(response->str));
}

void parking_finish(HostRequest *request, const GString *response) {
    reply_to_listener(request, response);
    g_free(request->parking->conversation);
    g_clear_pointer(&request->parking, g_free);
}

bool parking_is_resumed_by(const HostRequest *request) {
    Span state = request_is_modern(request) ? request_param(request, "requestState") : (Span){0};
    g_autofree char *text = span_string(state);
    return text && g_str_has_prefix(text, STATE_PREFIX);
}

static Destination hand_over_answer(HostRequest *request, const char *conversation, const char *name) {
    g_autofree char *state = span_string(request_param(request, "requestState"));
    Span answer = span_get(request_param(request, "inputResponses"), QUESTION_KEY);
    g_autoptr(GString) result = g_string_new("{");
    write_string(result, "from", name);
    write_span(result, "answer",
               span_type(answer) == SPAN_OBJECT ? answer : span_of("{\"action\":\"cancel\"}"));
    write_object_end(result);
    return post(request->requests, conversation, state, "", span_of(result->str));
}

GString *parking_resume(HostRequest *request) {
    g_autofree char *conversation = conversation_of(request);
    g_autofree char *name = random_token(16);
    g_auto(Expected) taken = {0};
    g_auto(Expected) outcome = {0};
    expect(request->requests, &taken, conversation, name, "/taken");
    expect(request->requests, &outcome, conversation, name, "/reply");
    g_auto(CancelWatch) cancelled = {0};
    g_auto(CancelWatch) stopping = {0};
    cancel_chain(&request->cancel, &cancelled, &outcome.settled);

    Destination destination = hand_over_answer(request, conversation, name);
    /* Even a cancelled request waits this long, since its cancellation can only follow the receipt. */
    cancel_chain(destination == DELIVERED_HERE ? NULL : request_table_aborting(request->requests), &stopping,
                 &taken.settled);
    g_autoptr(Message) receipt =
        destination == DELIVERED_NOWHERE ? NULL : expected_wait(&taken, deadline_in(TAKEN_SECONDS));
    if (!receipt) {
        request_fail(
            request, RPC_INVALID_PARAMS,
            "The call that asked this question is no longer waiting for the answer. It may have run in "
            "part, so check its effect before calling again.");
        return NULL;
    }
    g_autoptr(Message) passed = expected_wait(&outcome, deadline_in(REMOTE_REPLY_SECONDS));
    if (!passed) {
        post(request->requests, conversation, name, "/cancel", span_of("{}"));
        request_fail(request, RPC_INTERNAL_ERROR,
                     "The call was cancelled. The outcome is unknown: it may have run.");
        return NULL;
    }
    GString *response = g_string_new("{");
    write_span(response, "id", request->message->id);
    write_members(response, passed->result, NAMES("id"));
    write_object_end(response);
    return response;
}
