/* carry.h: gives a planned server all that its hosts gave it or denied it. */
#pragma once
#include "cli/setup/plan.h"

/* An imported entry without its rules. The caller frees it. */
char *carry_bare_entry(const char *entry);
/* Whether that file has the server switched off, by its entry or by a rule that names it. */
bool carry_is_off_in(const SetupPlan *plan, const PlannedServer *server, const PlannedFile *file);
/* Adds every host's restrictions, and the environment and time that it had. Call it again once the server has
 * listed its tools: that tells which of a namesake's restrictions are about them. */
void carry_restrictions(const SetupPlan *plan, PlannedServer *server);
