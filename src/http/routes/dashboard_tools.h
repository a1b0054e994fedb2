/* dashboard_tools.h: the catalog as the dashboard browses it. Each answers a request that has been let in. */
#pragma once
#include "http/request.h"

/* One page of the tools that match `q`, `server`, `cluster`, `class` and `gate`, from `offset`. */
void dashboard_reply_tools(WebRequest *request);
/* All that is known of the tool `id`. `version` picks one among namesakes. */
void dashboard_reply_tool(WebRequest *request);
/* What waits for approval. */
void dashboard_reply_held(WebRequest *request);
