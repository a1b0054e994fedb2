/* figures.h: the dashboard's figures as one JSON object, which is also the body of /admin/stats. */
#pragma once
#include "server/web.h"

/* Answers a request that has been let in. It reads `range` from the query. */
void figures_reply(WebRequest *request);
