/* servers.h: finds the server maps of a config file, wherever its host keeps them. For config.c. */
#pragma once
#include "config/config.h"

/* Fills `servers` and `warnings`. Mistakes fail `document`. */
void servers_read(Config *config, Document *document);
