/* auditing.h: an invoke, as the audit log sees it.
 *
 * Threads: that of the invoke. */
#pragma once
#include "mcp/tools/invoke.h"

/* Fill in the first two, and the rest as they become known. */
typedef struct {
    Service *service;
    const ToolCall *call;
    const char *tool_id;
    Span args; /* as the host gave them, before any kept result is put in */
    Flags flags;
    AuditedCall audited;
    char details[96];
} InvokeAudit;

/* A tools/call of a name that is not listed for the caller, which never becomes an invoke. */
void auditing_unknown_name(Service *service, const Identity *identity, const char *name);
/* The person's answer to being asked for consent. */
void auditing_consent(InvokeAudit *self, bool granted);
/* Just before it is sent, which it must not be if this fails. */
bool auditing_start(InvokeAudit *self, const Server *server) G_GNUC_WARN_UNUSED_RESULT;
/* Once for every invoke. `server` may be NULL. */
void auditing_end(InvokeAudit *self, const Server *server, const ToolResult *result);
