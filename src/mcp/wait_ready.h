/* wait_ready.h: the caller's scope, once it is worth reading. Each may block. */
#pragma once
#include "mcp/request.h"

/* For a search or a list. During first indexing it waits a little, as a host's first request comes within
 * milliseconds of our start; but one slow backend never holds up the others for long. */
Scope *wait_ready_scope(HostRequest *request);
/* For the list of tools. Some hosts read it only once, so it waits longer, but only for exposed ones. */
Scope *wait_ready_exposed(HostRequest *request);
/* For a call. If the server is in scope and has no listing, it is tried again now and waited for. */
Scope *wait_ready_scope_for(Service *service, const Caller *caller, const char *server_id, Cancel *cancel);
/* For a call to a tool that `server` does not list: the scope once it has been asked again. */
Scope *wait_ready_relisted(Service *service, const Caller *caller, const Server *server, Cancel *cancel);
/* For a search of `seen` that found nothing: a newer scope if the caller's own calls prove to have changed
 * some server's tools, or else NULL. */
Scope *wait_ready_changed(HostRequest *request, const Scope *seen);
