/* references.h: replaces each {"$result": HANDLE} in a call's arguments, so that a kept result reaches
 * another tool without crossing the model. All that judges a call must be given the arguments that come out
 * of here.
 *
 * What is put in is never searched for further references.
 * Threads: any; it blocks. */
#pragma once
#include "catalog/gate.h"
#include "mcp/tools/invoke.h"

typedef struct {
    char *text; /* what the arguments now point into; NULL if they had no reference */
    bool pii;   /* some of them came from a tool for personal data */
    Reservation memory;
} Expansion;
void expansion_clear(Expansion *self);

/* Leaves `args` alone if it has none. The tool's `schema` decides between a JSON value and its text. */
bool references_expand(Expansion *self, Service *service, const ToolCall *call, Span schema, Span *args,
                       GError **error);

/* Personal data stays behind its gate: the call that carries it elsewhere must pass that too. As gate.h. */
GateAccess expansion_access(const Expansion *self, const Scope *scope, Flags flags);
char *expansion_explain(const Expansion *self, const Scope *scope, Flags flags);
