/* negotiate.h: which revision a request speaks. It is decided for each request, so both eras share one
 * endpoint. */
#pragma once
#include "mcp/request.h"

#define MODERN_VERSIONS_JSON "[\"2026-07-28\"]"

/* Sets `revision`, and for a modern request checks its `_meta` and headers and reads its capabilities. */
bool negotiate_revision(HostRequest *request);
/* What a bare request of this host speaks. */
Revision negotiate_legacy_revision(const Peer *peer);
