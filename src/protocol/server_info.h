/* server_info.h: the part of a backend's `serverInfo` that says which product it is. */
#pragma once
#include "base/json/span.h"

/* Our own member among a backend's stored capabilities: it has, or may have, more tools than were listed. */
#define CAPABILITY_PARTIAL "switchboard/partial"

/* Its name, title, description and websiteUrl, each cut short, as JSON; NULL if it has none of them. The
 * version is left out, so that a release with the same tools is no change; so are icons, which can be large.
 */
char *server_info_keep(Span server_info);
