/* servers.h: finds the server maps of a config file, wherever its host keeps them. For config.c. */
#pragma once
#include "config/presets.h"

/* Adds to `servers` (of ServerSpec) and `warnings` (of text). Mistakes fail `document`. `path` and
 * `workspace` may be NULL. */
void servers_read(Document *document, const char *path, const char *workspace, const Presets *presets,
                  GPtrArray *servers, GPtrArray *warnings);
