/* monitoring.h: health, metrics and figures. The dashboard serves the figures too, behind a key of its own.
 */
#pragma once
#include "http/request.h"

/* Each answers a request that has been let in. The first reads `range` from the query. */
void monitoring_reply_stats(WebRequest *request);
void monitoring_reply_quality(WebRequest *request);
