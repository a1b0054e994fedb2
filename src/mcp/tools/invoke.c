#include "mcp/tools/invoke.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "ingest/verify.h"
#include "mcp/resources/links.h"
#include "mcp/result_compat.h"
#include "mcp/results/references.h"
#include "mcp/results/results.h"
#include "mcp/tools/arguments.h"
#include "mcp/tools/auditing.h"
#include "mcp/tools/consent.h"
#include "mcp/tools/error_text.h"
#include "mcp/tools/exposed.h"
#include "mcp/tools/suggest_ids.h"
#include "mcp/tools/tracing.h"
#include "mcp/tools/write_arguments.h"
#include "mcp/tools/wrong_call.h"
#include "mcp/wait_ready.h"

#include <string.h>

#define MAX_QUOTED_CHARS 200
#define MAX_TRIES 3

/* What has been learnt of a call so far. */
typedef struct {
    Service *service;
    const ToolCall *call;
    char *tool_id;
    Flags flags;
    bool keep;
    Span args;
    char *decoded_args;
    Expansion expansion;
    Scope *scope;
    const Server *server;
    const Tool *tool;
    InvokeAudit audit;
} Attempt;

static void attempt_clear(Attempt *self) {
    g_free(self->tool_id);
    g_free(self->decoded_args);
    expansion_clear(&self->expansion);
    g_clear_pointer(&self->scope, scope_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

void tool_result_clear(ToolResult *self) {
    g_free(self->text);
}

const char *invoke_outcome_name(InvokeOutcome outcome) {
    static const char *const names[] = {
        [INVOKE_OK] = "ok",           [INVOKE_TOOL_ERROR] = "tool_error", [INVOKE_INVALID] = "invalid",
        [INVOKE_UNKNOWN] = "unknown", [INVOKE_WITHHELD] = "withheld",     [INVOKE_UNREACHED] = "unreached",
        [INVOKE_BROKEN] = "broken",   [INVOKE_CANCELLED] = "cancelled",   [INVOKE_INTERIM] = "interim"};
    return names[outcome];
}

/* Takes `json`. */
static ToolResult result_of(InvokeOutcome outcome, char *json) {
    return (ToolResult){outcome, span_of(json), json};
}

/* Takes `text`. */
static ToolResult failure(InvokeOutcome outcome, char *text) {
    GString *json = g_string_new("{\"content\":[{\"type\":\"text\"");
    write_string(json, "text", text);
    g_free(text);
    return result_of(outcome, g_string_free(g_string_append(json, "}],\"isError\":true}"), FALSE));
}

static bool read_arguments(Attempt *self, GError **error) {
    Span arguments = self->call->arguments;
    if (self->call->direct) {
        self->tool_id = g_strdup(self->call->direct->tool_id);
        self->flags = (Flags){true, true};
        self->args = span_is_given(arguments) ? arguments : span_of("{}");
        return span_type(self->args) == SPAN_OBJECT ||
               fail(error, SB_ERROR_INVALID, "`arguments` must be an object.");
    }
    if (!arguments_text(arguments, "tool_id", &self->tool_id, error))
        return false;
    if (text_is_blank(self->tool_id))
        return fail(error, SB_ERROR_INVALID, "`tool_id` is missing. Call find_tools to get one.");
    return arguments_flags(arguments, &self->flags, &self->keep, error) &&
           arguments_for_tool(arguments, &self->args, &self->decoded_args, error);
}

static bool is_by_app(const Attempt *self) {
    return self->call->direct && self->call->direct->by_app;
}

static void find_tool(Attempt *self) {
    self->tool = scope_tool(self->scope, self->tool_id, &self->server);
    /* The scope gives only what the model may see. */
    if (is_by_app(self) && self->server && self->server->listing)
        self->tool = listing_find(self->server->listing, strchr(self->tool_id, '.') + 1);
}

static GateAccess access_of(const Attempt *self) {
    return (is_by_app(self) ? gate_access_for_app : gate_access)(self->scope, self->server, self->tool,
                                                                 self->flags);
}

static void look_up(Attempt *self) {
    g_autofree char *server_id = g_strndup(self->tool_id, strcspn(self->tool_id, "."));
    self->scope =
        wait_ready_scope_for(self->service, &self->call->identity->caller, server_id, self->call->cancel);
    find_tool(self);
    if (self->tool || !self->server || !self->server->listing)
        return;
    g_autoptr(Scope) stale = self->scope;
    self->scope =
        wait_ready_relisted(self->service, &self->call->identity->caller, self->server, self->call->cancel);
    find_tool(self);
}

static char *describe_unknown(const Attempt *self) {
    g_autofree char *wanted = text_cut(self->tool_id, MAX_QUOTED_CHARS);
    g_autofree char *nearest = suggest_tool_ids(self->service->backends, self->scope, wanted);
    if (!nearest)
        return g_strdup_printf("There is no tool '%s'. Call find_tools to get a tool_id.", wanted);
    return g_strdup_printf("There is no tool '%s'. The nearest ids are: %s. Otherwise call find_tools.",
                           wanted, nearest);
}

/* A host's own rule for an exposed tool stands in for that tool's flags, but the host cannot see what a
 * `$result` brings in. */
static char *find_objection_to_references(const Attempt *self) {
    if (!self->call->direct)
        return expansion_explain(&self->expansion, self->scope, self->flags);
    if (expansion_access(&self->expansion, self->scope, (Flags){0}) != ACCESS_NEEDS_FLAG)
        return expansion_explain(&self->expansion, self->scope, (Flags){0});
    return g_strdup_printf(
        "Nothing was called: a `$result` is from a tool that handles personal data. If the "
        "user wants it passed on, call %s through invoke, with allow_pii: true.",
        self->tool->id);
}

/* NULL if nothing stands in the way but, perhaps, the person's consent. */
static char *find_objection(const Attempt *self) {
    const Tool *tool = self->tool;
    GateAccess access = access_of(self);
    if (access <= ACCESS_NEEDS_FLAG && self->call->read_only &&
        !server_policy(self->server, tool)->traits.read_only)
        return g_strdup_printf("%s is not read-only by its server's word or the config's, so invoke_read "
                               "does not call it. Use invoke.",
                               tool->id);
    g_autofree char *writer =
        access <= ACCESS_NEEDS_FLAG && self->call->read_only ? write_argument_find(tool, self->args) : NULL;
    if (writer)
        return g_strdup_printf("%s was not called: `%.100s` would have it write, and invoke_read only reads. "
                               "Leave that argument out, or use invoke.",
                               tool->id, writer);
    if (access >= ACCESS_NEEDS_FLAG)
        return is_by_app(self) ? g_strdup_printf("%s is withheld from apps.", tool->id)
                               : gate_explain(self->scope, self->server, tool, self->flags);
    return find_objection_to_references(self);
}

static char *describe_refusal(const Attempt *self, const Message *response) {
    g_autofree char *text = error_text_of_response(self->server, response);
    bool wrong =
        message_error_code(response) == RPC_INVALID_PARAMS || wrong_call_is_plain(self->tool, self->args);
    g_autofree char *schema = wrong ? wrong_call_schema(self->tool) : NULL;
    return g_strjoin(" ", text, schema, NULL);
}

/* The tool's own, but a call that is handed personal data handles it too, and may give it back. */
static Traits traits_of_call(const Attempt *self) {
    Traits traits = server_policy(self->server, self->tool)->traits;
    traits.pii |= self->expansion.pii;
    return traits;
}

static ToolResult take_response(const Attempt *self, const Consent *consent, Message *response) {
    if (response->error.data)
        return failure(INVOKE_TOOL_ERROR, describe_refusal(self, response));
    Span result = response->result;
    if (span_type(result) != SPAN_OBJECT)
        return failure(INVOKE_BROKEN,
                       g_strdup_printf("The server '%s' answered with something that is no tool result. "
                                       "The outcome is unknown: the call may have run.",
                                       self->server->spec->id));
    if (self->call->host.modern && result_wants_input(result))
        return result_of(INVOKE_INTERIM, consent_wrap(consent, result));
    links_remember(self->service->ephemeral, self->call->identity, self->server, result);
    InvokeOutcome outcome = span_is_true(span_get(result, "isError")) ? INVOKE_TOOL_ERROR : INVOKE_OK;
    char *masked =
        outcome == INVOKE_OK ? NULL : error_text_mask_result(self->server, self->call->identity, result);
    g_autofree char *text = masked ? masked : g_steal_pointer(&response->text);
    result = masked ? span_of(masked) : result;
    bool whole = self->call->direct && (is_by_app(self) || exposed_needs_whole_result(self->tool));
    Handling handling = {self->keep, whole ? 0 : self->scope->catalog->config->settings.max_result_bytes,
                         traits_of_call(self).pii};
    char *page = results_hold_back(self->service, self->call->identity, result, handling);
    if (!page && outcome == INVOKE_TOOL_ERROR && wrong_call_is_plain(self->tool, self->args))
        return result_of(outcome, wrong_call_amend(self->tool, result));
    return page ? result_of(outcome, page) : (ToolResult){outcome, result, g_steal_pointer(&text)};
}

static ToolResult call_backend(const Attempt *self, const Consent *consent) {
    const ToolCall *call = self->call;
    const Caller *caller = &call->identity->caller;
    g_autoptr(GString) params = g_string_append_c(g_string_sized_new(self->args.size + 128), '{');
    write_span(params, "name", span_get(self->tool->definition, "name"));
    write_span(params, "arguments", self->args);
    write_span(params, "inputResponses", consent->backend_responses);
    write_span(params, "requestState", consent->backend_state);
    write_object_end(params);
    Call outgoing = {.method = "tools/call",
                     .params = {params->str, params->len},
                     .meta = call->meta,
                     .input_schema = self->tool->input_schema,
                     .cancel = call->cancel,
                     .host = call->host};
    g_autoptr(GError) error = NULL;
    gint64 start = g_get_monotonic_time();
    g_autoptr(Message) response =
        backends_call(self->service->backends, self->server->spec, caller->user, &outgoing, &error);
    tracing_record_backend_call(self->service, call, self->server, self->tool, response, error,
                                g_get_monotonic_time() - start);
    if (response)
        return take_response(self, consent, response);
    InvokeOutcome outcome = error_is(error, SB_ERROR_CANCELLED) ? INVOKE_CANCELLED
                            : call_may_have_run(error)          ? INVOKE_BROKEN
                                                                : INVOKE_UNREACHED;
    g_autofree char *writer = write_argument_find(self->tool, self->args);
    bool harmless = server_policy(self->server, self->tool)->traits.read_only && !writer;
    return failure(outcome, error_text_of_call(self->service, self->server, call->identity, error, harmless));
}

static ToolResult call_with_consent(Attempt *self) {
    g_auto(Consent) consent = {
        .store = self->service->store, .call = self->call, .tool = self->tool, .args = self->args};
    g_autoptr(GError) error = NULL;
    char *interim = NULL;
    bool asks = access_of(self) == ACCESS_ASK ||
                expansion_access(&self->expansion, self->scope, self->flags) == ACCESS_ASK;
    Traits traits = traits_of_call(self);
    bool allowed = consent_resume(&consent, &error) &&
                   (!asks || consent.granted || consent_ask(&consent, &traits, &interim, &error));
    if (consent.answered)
        auditing_consent(&self->audit, consent.granted);
    if (!allowed)
        return failure(INVOKE_WITHHELD, g_strdup(error->message));
    if (interim)
        return result_of(INVOKE_INTERIM, interim);
    if (!auditing_start(&self->audit, self->server))
        return failure(
            INVOKE_UNREACHED,
            g_strdup_printf("%s was not called, because the call cannot be written to the audit log. "
                            "Tell the user, whose operator must see to it.",
                            self->tool->id));
    return call_backend(self, &consent);
}

/* Takes `text`. Someone who has yet to sign in learns nothing from a listing that may be another's. */
static ToolResult refusal(const Attempt *self, InvokeOutcome outcome, char *text) {
    const Caller *caller = &self->scope->caller;
    if (!self->server ||
        backends_state(self->service->backends, self->server->spec, caller->user) != BACKEND_SIGN_IN)
        return failure(outcome, text);
    g_free(text);
    return failure(INVOKE_UNREACHED,
                   error_text_of_unlisted(self->service, self->server, self->call->identity));
}

static ToolResult failure_of_ours(const GError *error) {
    return failure(error_is(error, SB_ERROR_CANCELLED) ? INVOKE_CANCELLED : INVOKE_INVALID,
                   g_strdup(error->message));
}

static ToolResult call_own_tool(const Attempt *self) {
    g_autoptr(Scope) scope = service_scope(self->service, &self->call->identity->caller);
    Handling handling = {self->keep, scope->catalog->config->settings.max_result_bytes, false};
    g_autoptr(GError) error = NULL;
    char *result = results_call_tool(self->service, self->call, self->tool_id, self->args, handling, &error);
    return result ? result_of(INVOKE_OK, result) : failure_of_ours(error);
}

static ToolResult attempt(Attempt *self) {
    g_autoptr(GError) error = NULL;
    bool well_formed = read_arguments(self, &error);
    self->audit = (InvokeAudit){self->service, self->call, self->tool_id, self->args, .flags = self->flags};
    if (!well_formed)
        return failure(INVOKE_INVALID, g_strdup(error->message));
    if (results_has_tool(self->tool_id))
        return call_own_tool(self);
    look_up(self);
    if (self->server && !self->server->listing)
        return failure(INVOKE_UNREACHED,
                       error_text_of_unlisted(self->service, self->server, self->call->identity));
    if (!self->tool)
        return refusal(self, INVOKE_UNKNOWN, describe_unknown(self));
    /* From here on `args` are those that will be sent, so no check can be slipped past in a kept result. */
    if (!is_by_app(self) && !references_expand(&self->expansion, self->service, self->call,
                                               self->tool->input_schema, &self->args, &error))
        return failure_of_ours(error);
    char *objection = find_objection(self);
    if (objection)
        return refusal(self, INVOKE_WITHHELD, objection);
    if (!self->call->direct && !arguments_check_required(self->tool, self->args, &error))
        return refusal(self, INVOKE_INVALID, g_strdup(error->message));
    return call_with_consent(self);
}

/* The one place that sees every invoke end. Its `scope`, `server` and `tool` are NULL if it never got that
 * far. */
static void record(const Attempt *self, const ToolResult *result, gint64 micros) {
    log_debug("invoke %s: outcome %d in %" G_GINT64_FORMAT " us", self->tool ? self->tool->id : "(no tool)",
              (int)result->outcome, micros);
    tracing_record_invoke(self->service, self->call, self->scope, self->server, self->tool, result->outcome,
                          micros);
    if (self->tool && result->outcome == INVOKE_OK)
        verify_after_call(self->service->ingest, self->server->spec, self->scope->caller.user);
    CallContext context = {self->call->identity->token_id, self->call->session};
    if (self->tool && result->outcome != INVOKE_INTERIM)
        learning_called(self->service->learning, self->scope, context, self->tool,
                        result->outcome == INVOKE_OK);
}

/* Whether the server has been changed in place, as for a new secret, since the attempt looked it up. */
static bool was_replaced(const Attempt *self) {
    if (!self->server)
        return false;
    g_autoptr(Scope) scope = service_scope(self->service, &self->call->identity->caller);
    const Server *server = scope_server(scope, self->server->spec->id);
    return server && !g_str_equal(server->spec->definition, self->server->spec->definition);
}

ToolResult invoke_run(Service *service, const ToolCall *call) {
    gint64 start = g_get_monotonic_time();
    for (int tries = 1;; tries++) {
        g_auto(Attempt) self = {.service = service, .call = call};
        ToolResult result = attempt(&self);
        auditing_end(&self.audit, self.server, &result);
        /* Nothing ran, so the new server may have it, and from the top, since its gates may differ. */
        if (result.outcome == INVOKE_UNREACHED && tries < MAX_TRIES && was_replaced(&self)) {
            tool_result_clear(&result);
            continue;
        }
        record(&self, &result, g_get_monotonic_time() - start);
        return result;
    }
}
