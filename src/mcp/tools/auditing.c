#include "mcp/tools/auditing.h"

#include "auth/audit_actor.h"

static const char *way_of(const ToolCall *call) {
    if (call->direct)
        return call->direct->by_app ? "app" : "exposed";
    return call->read_only ? "invoke_read" : "invoke";
}

static void describe(InvokeAudit *self, const Server *server) {
    AuditRecord *record = &self->audited.record;
    if (record->action)
        return;
    Flags flags = self->call->direct ? (Flags){0} : self->flags;
    g_snprintf(self->details, sizeof self->details, "{\"via\":\"%s\"%s%s}", way_of(self->call),
               flags.allow_destructive ? ",\"allow_destructive\":true" : "",
               flags.allow_pii ? ",\"allow_pii\":true" : "");
    *record = (AuditRecord){identity_actor(self->call->identity), "call", .target = self->tool_id,
                            .details = self->details};
    audit_call_arguments(self->service->audit, &self->audited, server ? server->spec : NULL, self->args);
}

void auditing_unknown_name(Service *service, const Identity *identity, const char *name) {
    audit_record(service->audit,
                 &(AuditRecord){identity_actor(identity), "call", invoke_outcome_name(INVOKE_UNKNOWN),
                                .target = name, .details = "{\"via\":\"exposed\"}"});
}

void auditing_consent(InvokeAudit *self, bool granted) {
    audit_record(self->service->audit,
                 &(AuditRecord){identity_actor(self->call->identity), "consent",
                                granted ? "granted" : "declined", .target = self->tool_id});
}

bool auditing_start(InvokeAudit *self, const Server *server) {
    describe(self, server);
    return audit_call_start(self->service->audit, &self->audited);
}

/* Only a withheld call's text is sure to be our own words, with nothing of a backend's or of the arguments.
 */
static char *reason_of(const ToolResult *result) {
    if (result->outcome != INVOKE_WITHHELD)
        return NULL;
    SpanIter blocks = span_iter(span_get(result->json, "content"));
    return span_next(&blocks) ? span_string(span_get(blocks.value, "text")) : NULL;
}

void auditing_end(InvokeAudit *self, const Server *server, const ToolResult *result) {
    describe(self, server);
    g_autofree char *reason = reason_of(result);
    audit_call_end(self->service->audit, &self->audited, invoke_outcome_name(result->outcome), reason);
}
