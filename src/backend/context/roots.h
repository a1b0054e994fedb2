/* roots.h: the host's roots, for one session with a legacy backend.
 *
 * A host that is connected directly starts a server long before its first call. We start it for the call, so
 * the call must wait until the server has its roots: without them it may have no folder, or a wider one than
 * the host allows.
 *
 * Threads: those of session.h. */
#pragma once
#include "backend/session.h"

/* Call it between the reply to an `initialize` that advertised roots and `notifications/initialized`. */
void roots_begin(BackendSession *session);
void roots_end(BackendSession *session);

/* The result for the backend's `roots/list`, which the caller frees. NULL unless they were begun. */
char *roots_give(BackendSession *session);
/* Asks a modern host, which can be asked only during its call and never announces a change. */
bool roots_ask(BackendSession *session, const HostLink *host, GError **error);
/* Before a host's call. If it fails, the call must not be sent. */
bool roots_settle(BackendSession *session, const Call *call, GError **error);
