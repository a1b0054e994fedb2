/* servers.h: the backends of the config file: the org's, and each channel's and user's. For config.c. */
#pragma once
#include "config/hosts/server_file.h"
#include "config/presets.h"

/* Gives the ServerSpecs, and adds to the file's warnings. An entry that is wrong is set aside: its spec has
 * only a `problem`. Mistakes outside the entries fail the file's Document. */
GPtrArray *servers_read(ServerFile *file, const Presets *presets);
