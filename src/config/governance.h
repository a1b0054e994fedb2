/* governance.h: the `governance` section: the two gates, and the operator's word on single tools.
 *
 * Threads: immutable once read. */
#pragma once
#include "config/jsonc.h"

typedef enum { GATE_FLAG, GATE_ALLOW, GATE_ASK, GATE_DENY } Gate;
typedef enum { UNSTATED, STATED_NO, STATED_YES } Stated;

typedef struct {
    Stated read_only, destructive, pii, hidden, ask;
} ToolSettings;

/* One member of `tools`. Servers' names and tools' may both hold dots, so its key may be read in several
 * ways. */
typedef struct {
    char *key;
    GStrv servers, tools; /* side by side, one pair for each reading: ids and names, or globs of them */
    ToolSettings settings;
} GovernanceRule;

typedef struct {
    Gate destructive, pii;
    GPtrArray *rules; /* of GovernanceRule: the later wins */
} Governance;

/* `servers` (of ServerSpec) are the file's own, which a rule may name as they are written. Mistakes fail
 * `document`. */
void governance_read(Governance *self, Document *document, const GPtrArray *servers);
void governance_clear(Governance *self);
/* One that states nothing. It has no readings if `key` has no dot. */
GovernanceRule *governance_rule_new(const char *key, const GPtrArray *servers);
void governance_rule_free(GovernanceRule *self);
Stated document_stated(Document *document, Span object, const char *key);

ToolSettings governance_tool_settings(const Governance *self, const char *server, const char *tool);
/* A NULL `tool` asks only whether the rule is about that server. */
bool governance_rule_matches(const GovernanceRule *self, const char *server, const char *tool);
/* Lays the rule over `settings`. With `tighten_only`, what it grants is left out. */
void governance_rule_apply(const GovernanceRule *self, ToolSettings *settings, bool tighten_only);
