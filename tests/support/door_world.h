/* door_world.h: a Catalog from a config file's text, as the front door would see it. */
#pragma once
#include "frontdoor/door.h"

/* In `config`, ' stands for " and $ for a server's command. `heads` (may be NULL) is a list of server ids,
 * each followed by its cached instructions; the other servers have not been discovered. */
Catalog *door_world(const char *config, const char *const *heads);
/* "lake>general crm>research". The caller frees it. */
char *door_sources_text(const Menu *menu);
