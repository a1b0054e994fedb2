#include "mcp/tools/consent.h"

#include "auth/signed_token.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "store/tables/ephemeral.h"

#define PURPOSE "request state"
#define QUESTION "consent"
#define ANSWER_SECONDS 600
#define MAX_SHOWN_CHARS 4000
#define MIN_SHOWN_CHARS 80 /* of each argument */

typedef enum { ROUND_PLAIN, ROUND_ASKED, ROUND_GRANTED } Round;

void consent_clear(Consent *self) {
    g_free(self->state);
}

/* The hash is bound too, so that consent to one version of a tool does not carry over to the next. */
static char *binding_of(const Consent *self) {
    g_autofree char *caller = identity_key(self->call->identity);
    GString *binding = g_string_new(caller);
    write_string(binding, NULL, self->tool->id);
    write_string(binding, NULL, self->tool->hash);
    write_span(binding, NULL, self->args);
    return g_string_free(binding, FALSE);
}

static void write_state(const Consent *self, GString *out, Round round, Span backend_state) {
    g_autofree char *nonce = random_token(16);
    g_autoptr(GString) json = g_string_new("{");
    write_string(json, "nonce", nonce);
    write_int(json, "round", round);
    write_int(json, "expires", g_get_real_time() + ANSWER_SECONDS * G_TIME_SPAN_SECOND);
    write_span(json, "backend", backend_state);
    write_object_end(json);
    g_autofree char *binding = binding_of(self);
    g_autofree char *state = signed_token_make(self->store, PURPOSE, binding, json->str);
    write_string(out, "requestState", state);
}

/* A signature cannot say that a state was used, so its nonce is stored until well after it has expired. */
static bool spend(const Consent *self, Span state, GError **error) {
    g_autofree char *nonce = span_string(span_get(state, "nonce"));
    EphemeralOptions expiry = {.kind = "spent", .seconds = 2 * ANSWER_SECONDS, .once = true};
    g_autoptr(GError) cause = NULL;
    return ephemeral_put(self->store, &expiry, &(EphemeralEntry){nonce, ""}, 1, &cause) ||
           fail(error, SB_ERROR_FORBIDDEN,
                "%s was not called: the user's consent cannot be used (%s). Call it anew to ask again.",
                self->tool->id, cause->message);
}

static bool read_answer(Consent *self, Span answer, GError **error) {
    self->answered = true;
    self->granted = span_is_string(span_get(answer, "action"), "accept");
    return self->granted ||
           fail(error, SB_ERROR_FORBIDDEN,
                "%s was not called: the user declined. Do not try again unless they ask.", self->tool->id);
}

bool consent_resume(Consent *self, GError **error) {
    const ToolCall *call = self->call;
    if (!call->host.modern || span_type(call->request_state) <= SPAN_NULL)
        return true;
    g_autofree char *ticket = span_string(call->request_state);
    g_autofree char *binding = binding_of(self);
    self->state = signed_token_open(self->store, PURPOSE, binding, ticket);
    Span state = span_of(self->state);
    if (span_number(span_get(state, "expires"), 0) <= (double)g_get_real_time())
        return fail(
            error, SB_ERROR_FORBIDDEN,
            "%s was not called: the requestState has expired or belongs to another call. Call it anew.",
            self->tool->id);
    Round round = (Round)span_number(span_get(state, "round"), ROUND_PLAIN);
    Span answer = span_get(call->input_responses, QUESTION);
    if (round == ROUND_ASKED)
        return !answer.data || (spend(self, state, error) && read_answer(self, answer, error));
    self->granted = round == ROUND_GRANTED;
    self->backend_state = span_get(state, "backend");
    self->backend_responses = call->input_responses;
    return !self->granted || spend(self, state, error);
}

/* The arguments share the room, so that a long one cannot push the next out of the person's sight. */
static char *show_arguments(Span args) {
    size_t count = 0;
    for (SpanIter it = span_iter(args); span_next(&it);)
        count++;
    size_t share = args.size <= MAX_SHOWN_CHARS ? MAX_SHOWN_CHARS
                                                : MAX(MAX_SHOWN_CHARS / MAX(count, 1), MIN_SHOWN_CHARS);
    GString *shown = g_string_new("{");
    size_t number = 0;
    for (SpanIter it = span_iter(args); span_next(&it); number++) {
        if (args.size > MAX_SHOWN_CHARS && number * share >= MAX_SHOWN_CHARS) {
            g_string_append_printf(shown, " [... and %zu more, too many to show]", count - number);
            break;
        }
        g_autoptr(GString) member =
            g_string_append_c(g_string_new_len(it.key.data, (gssize)it.key.size), ':');
        span_append(member, it.value);
        g_autofree char *cut = text_cut(member->str, share);
        g_string_append_printf(shown, "%s%s%s", number ? "," : "", cut,
                               g_str_equal(cut, member->str) ? "" : " [... the rest is too long to show]");
    }
    return g_string_free(g_string_append_c(shown, '}'), FALSE);
}

static GString *describe_question(const Consent *self, const Traits *traits) {
    g_autofree char *shown = show_arguments(self->args);
    const char *does = traits->destructive && traits->pii
                           ? "can delete, overwrite or run code, and handles personal data"
                       : traits->destructive ? "can delete, overwrite or run code"
                       : traits->pii         ? "handles personal data"
                                             : "needs your consent to each call";
    g_autofree char *message = g_strdup_printf("Allow %s? It %s. Arguments: %s", self->tool->id, does, shown);
    g_autofree char *printable = text_printable(message);
    GString *params = g_string_new("{");
    write_string(params, "mode", self->call->host.modern ? "form" : NULL);
    write_string(params, "message", printable);
    write_span(params, "requestedSchema", span_of("{\"type\":\"object\",\"properties\":{}}"));
    write_object_end(params);
    return params;
}

static char *ask_in_result(const Consent *self, Span params) {
    GString *result =
        g_string_new("{\"resultType\":\"input_required\",\"inputRequests\":{\"" QUESTION "\":{");
    write_string(result, "method", "elicitation/create");
    write_span(result, "params", params);
    g_string_append(result, "}}");
    write_state(self, result, ROUND_ASKED, (Span){0});
    write_object_end(result);
    return g_string_free(result, FALSE);
}

bool consent_ask(Consent *self, const Traits *traits, char **interim, GError **error) {
    const HostLink *host = &self->call->host;
    if (!host->ask || !span_get(host->elicitation, "form").data)
        return fail(error, SB_ERROR_FORBIDDEN,
                    "%s was not called: its server or the operator requires the user's consent to each call, "
                    "and this host cannot ask for it, having no elicitation. Tell the user.",
                    self->tool->id);
    g_autoptr(GString) params = describe_question(self, traits);
    if (host->modern) {
        *interim = ask_in_result(self, span_of(params->str));
        return true;
    }
    g_autoptr(GError) cause = NULL;
    g_autoptr(Message) response = host->ask("elicitation/create", span_of(params->str),
                                            deadline_in(ANSWER_SECONDS), host->data, &cause);
    if (!response || response->error.data)
        return fail(error, SB_ERROR_FORBIDDEN, "%s was not called: it needs the user's consent, and %s.",
                    self->tool->id, response ? "the host failed to ask for it" : cause->message);
    return read_answer(self, response->result, error);
}

char *consent_wrap(const Consent *self, Span result) {
    GString *wrapped = g_string_new("{");
    write_members(wrapped, result, NAMES("requestState"));
    write_state(self, wrapped, self->granted ? ROUND_GRANTED : ROUND_PLAIN, span_get(result, "requestState"));
    write_object_end(wrapped);
    return g_string_free(wrapped, FALSE);
}
