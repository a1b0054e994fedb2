/* checks.h: what can be said of one tool from its definition alone.
 *
 * Findings are kept as the items of a JSON array, without its brackets, so that they can be appended to.
 * Threads: any. */
#pragma once
#include "review/traits_classifier.h"

/* Why the tool cannot be called as defined; NULL if it can. */
const char *checks_fault(const Tool *tool);
/* Appends what its author should mend, and where its annotations and its text disagree. */
void checks_findings(const Tool *tool, TextTraits text, GString *findings);
void finding_add(GString *findings, const char *kind, const char *message);
