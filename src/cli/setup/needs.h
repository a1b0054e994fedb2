/* needs.h: what an entry counts on its host for, and which entries are one server. `row` is that of `spec`.
 */
#pragma once
#include "config/spec.h"
#include "store/tables/registrations.h"

/* Equal for entries that reach the same thing as the same user, in whatever dialect. `row` is NULL for a
 * server of the config file. The caller frees it. */
char *needs_identity(const ServerSpec *whole, const Registration *row);
/* The variables that it takes from the environment by name. */
GStrv needs_variables(const ServerSpec *spec, const Registration *row);
/* It uses ${workspaceFolder} or the like. */
bool needs_workspace(const Registration *row);
/* What it asks for that Switchboard does not do; or NULL. An unset variable does not count: the host may have
 * it. */
const char *needs_unmet(const ServerSpec *spec);
