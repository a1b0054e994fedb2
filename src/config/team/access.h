/* access.h: the `access` rules, and the groups that the file gives its users. catalog/scope.h applies them.
 *
 * Threads: immutable once read. */
#pragma once
#include "config/governance.h"

typedef struct {
    GPtrArray *tools; /* of GovernanceRule, for their patterns alone */
    GStrv groups, users;
} AccessRule;

typedef struct {
    GPtrArray *rules;   /* of AccessRule */
    GHashTable *groups; /* user to GStrv */
} AccessRules;

/* `servers` is as for governance_read. Mistakes fail `document`. */
void access_rules_read(AccessRules *self, Document *document, const GPtrArray *servers);
void access_rules_clear(AccessRules *self);
