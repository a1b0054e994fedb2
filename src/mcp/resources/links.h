/* links.h: which backend gave a caller a `resource_link`. Results are relayed unaltered, so a URI does not
 * say, and two backends may use the same one. It is kept in the store, since the read may reach another
 * replica. */
#pragma once
#include "auth/identity.h"

/* Notes the links in the result of a tool or a prompt. It costs nothing if there are none. */
void links_remember(EphemeralWriter *writer, const Identity *identity, const Server *server, Span result);
/* The server in scope that last gave this caller the URI, or NULL. */
const Server *links_find(EphemeralWriter *writer, const Identity *identity, const Scope *scope,
                         const char *uri);
