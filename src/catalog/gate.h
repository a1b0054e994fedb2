/* gate.h: the one rule of whether a tool in scope may be offered and called. Search and invoke both ask it.
 */
#pragma once
#include "catalog/scope.h"

typedef struct {
    bool allow_destructive, allow_pii;
} Flags;

typedef enum {
    ACCESS_OPEN,
    ACCESS_ASK,        /* offered, and each call is put to the person */
    ACCESS_NEEDS_FLAG, /* from here on it is withheld, and the caller is told why */
    ACCESS_DENIED,
    ACCESS_SET_ASIDE, /* broken, or held for approval */
    ACCESS_HIDDEN,    /* as if it did not exist: never mention it */
} GateAccess;

GateAccess gate_access(const Scope *scope, const Server *server, const Tool *tool, Flags flags);
/* Of personal data that reaches a call some other way than from its own tool. */
GateAccess gate_pii_access(const Scope *scope, Flags flags);
/* For a call by the server's own MCP App, to which another set of its tools is visible. */
GateAccess gate_access_for_app(const Scope *scope, const Server *server, const Tool *tool, Flags flags);
/* For the operator: "destructive", "read-only" or "write". */
const char *traits_class(Traits traits);
/* For the operator: "allow", "flag", "ask", "deny", "held", "broken" or "hidden". */
const char *gate_name(const Scope *scope, const Server *server, const Tool *tool);
/* A sentence that names a withheld tool, says why, and what to do next. NULL if it is not withheld. */
char *gate_explain(const Scope *scope, const Server *server, const Tool *tool, Flags flags);
