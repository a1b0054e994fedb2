/* own_entry.h: Switchboard's entry in a host's file. */
#pragma once
#include "cli/setup/plan.h"

/* Whether this entry of the file is ours, or has our name. If setup cannot build on it, the file gets an
 * obstacle. `spec` may be NULL. */
bool own_entry_recognise(const SetupPlan *plan, PlannedFile *file, const HostEntry *entry,
                         const ServerSpec *spec);
/* Notes in `file` how its host would treat our entry. */
void own_entry_foresee(const SetupPlan *plan, PlannedFile *file);
/* Where it is, or will be. */
GStrv own_entry_keys(const PlannedFile *file);
/* As JSON, with all that the user has added to one that is there. `approved` (of text) are exposed tools that
 * this file's entries ran without asking. The caller frees it. */
char *own_entry_json(const SetupPlan *plan, const PlannedFile *file, const GPtrArray *approved);
