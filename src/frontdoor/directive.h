/* directive.h: `agent:<preset>` as the first or last word of a request. */
#pragma once
#include "config/presets.h"

/* Sets `preset` to the one that the request names, or to NULL if it has no directive. SB_ERROR_INVALID for a
 * name that is not in the table, and SB_ERROR_FORBIDDEN for one outside the user's allowlist. */
bool directive_read(const Presets *table, const char *user, const char *request, const Preset **preset,
                    GError **error);
