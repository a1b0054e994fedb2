/* stats_api.h: the dashboard's figures as one JSON object, which is also the body of /admin/stats. */
#pragma once
#include "http/request.h"

/* Answers a request that has been let in. It reads `range` from the query. */
void stats_api_reply(WebRequest *request);
/* The same, with the owner's report on the catalog, which is also the body of /admin/quality. */
void stats_api_reply_quality(WebRequest *request);
