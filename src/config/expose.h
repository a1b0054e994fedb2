/* expose.h: which tools a host is shown directly, by `switchboard.expose`, and under what names.
 *
 * Threads: any. */
#pragma once
#include "base/text.h"

/* `globs` (may be NULL) are of tool ids. A NULL `tool` asks whether any tool of that server could match. */
bool expose_matches(char *const *globs, const char *server_id, const char *tool);

/* Whether every host takes a tool of that name. */
bool expose_name_is_valid(const char *name);
/* `server__tool`. A name that hosts would refuse, or that two tools could share, is made safe and ends in a
 * hash. It depends on nothing else, so a host's rule for it holds whatever tools come and go. The caller
 * frees it. */
char *expose_name(const char *server_id, const char *tool);
