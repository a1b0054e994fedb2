/* undo.h: `setup --undo`. Hosts' files come first, and a server goes only once no file that gave it up is
 * left. */
#pragma once
#include "cli/command.h"

/* `hosts` may be NULL, for all. `error` stays unset if all has been said. */
bool undo_setup(const Invocation *invocation, char *const *hosts, bool dry_run, GError **error);
