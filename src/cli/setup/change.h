/* change.h: one edit of a host's file, and its reverse. A change is a JSON object, as the journal keeps it:
 *
 *   file, host   the path, and the name of its host
 *   keys, entry  where our entry goes, and its value
 *   moved        for each entry that leaves: its `keys`, and the `id` and `project` of the server that it
 * became backup       the path of a copy of the file as it was
 *
 * It holds none of the entries that left, since they hold secrets. Those are in the backup. */
#pragma once
#include "cli/setup/plan.h"

/* Without its "backup". The caller frees it. */
char *change_describe(const SetupPlan *plan, const PlannedFile *file);
bool change_apply(GString *text, Span change, GError **error);
/* Puts back what the change took out of `before`, and keeps all that has been edited since. An entry whose
 * name has been used again is not put back, and is added to `lost` (of text). */
bool change_revert(GString *text, Span change, const GString *before, GPtrArray *lost, GError **error);
