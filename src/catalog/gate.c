#include "catalog/gate.h"

static GateAccess pass(Gate gate, bool applies, bool flagged) {
    if (!applies || gate == GATE_ALLOW)
        return ACCESS_OPEN;
    if (gate == GATE_DENY)
        return ACCESS_DENIED;
    return !flagged ? ACCESS_NEEDS_FLAG : gate == GATE_ASK ? ACCESS_ASK : ACCESS_OPEN;
}

typedef struct {
    GateAccess destructive, pii;
} Gates;

static Gates pass_both(const Scope *scope, const Policy *policy, Flags flags) {
    const Governance *governance = &scope->catalog->config->governance;
    return (Gates){pass(governance->destructive, policy->traits.destructive, flags.allow_destructive),
                   pass(governance->pii, policy->traits.pii, flags.allow_pii)};
}

static GateAccess access_if_visible(const Scope *scope, const Policy *policy, const Tool *tool, Flags flags) {
    if (tool->status != TOOL_ADMITTED)
        return ACCESS_SET_ASIDE;
    Gates gates = pass_both(scope, policy, flags);
    GateAccess strictest = MAX(gates.destructive, gates.pii);
    return strictest == ACCESS_OPEN && policy->ask ? ACCESS_ASK : strictest;
}

GateAccess gate_pii_access(const Scope *scope, Flags flags) {
    return pass(scope->catalog->config->governance.pii, true, flags.allow_pii);
}

GateAccess gate_access(const Scope *scope, const Server *server, const Tool *tool, Flags flags) {
    const Policy *policy = server_policy(server, tool);
    return policy->hidden ? ACCESS_HIDDEN : access_if_visible(scope, policy, tool, flags);
}

GateAccess gate_access_for_app(const Scope *scope, const Server *server, const Tool *tool, Flags flags) {
    const Policy *policy = server_policy(server, tool);
    return policy->for_apps ? access_if_visible(scope, policy, tool, flags) : ACCESS_HIDDEN;
}

const char *traits_class(Traits traits) {
    return traits.destructive ? "destructive" : traits.read_only ? "read-only" : "write";
}

const char *gate_name(const Scope *scope, const Server *server, const Tool *tool) {
    switch (gate_access(scope, server, tool, (Flags){true, true})) {
    case ACCESS_HIDDEN:
        return "hidden";
    case ACCESS_SET_ASIDE:
        return tool->status == TOOL_HELD ? "held" : "broken";
    case ACCESS_DENIED:
        return "deny";
    case ACCESS_ASK:
        return "ask";
    default:
        return gate_access(scope, server, tool, (Flags){0}) == ACCESS_NEEDS_FLAG ? "flag" : "allow";
    }
}

char *gate_explain(const Scope *scope, const Server *server, const Tool *tool, Flags flags) {
    GateAccess access = gate_access(scope, server, tool, flags);
    if (access < ACCESS_NEEDS_FLAG || access == ACCESS_HIDDEN)
        return NULL;
    if (tool->status == TOOL_HELD)
        return g_strdup_printf("%s is held until its owner reviews it with `switchboard mcp approve`.",
                               tool->id);
    if (tool->status == TOOL_BROKEN)
        return g_strdup_printf("%s is set aside: %s.", tool->id, tool->reason);

    static const struct {
        const char *does, *needs, *gate;
    } causes[] = {
        {"can delete, overwrite or run code", "allow_destructive: true", "governance.destructive"},
        {"handles personal data", "allow_pii: true", "governance.pii"},
        {"is destructive and handles personal data", "allow_destructive: true and allow_pii: true",
         "governance.destructive and governance.pii"},
    };
    Gates gates = pass_both(scope, server_policy(server, tool), flags);
    size_t cause = gates.destructive == gates.pii ? 2 : gates.pii == access;
    if (access == ACCESS_DENIED)
        return g_strdup_printf("%s %s, which the operator denies (%s). No flag overrides that.", tool->id,
                               causes[cause].does, causes[cause].gate);
    return g_strdup_printf("%s is withheld because it %s. If the user wants that, call again with %s.",
                           tool->id, causes[cause].does, causes[cause].needs);
}
