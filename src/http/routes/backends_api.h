/* backends_api.h: what /admin/backends and /servers share. Each function replies to the request. */
#pragma once
#include "http/request.h"
#include "ingest/status.h"

/* A server outside the org tier is named with ?channel= or ?user=. It replies only if it gives false. */
bool backends_api_read_owner(WebRequest *request, StatusQuery *query);

/* With a `user`, the request is that user's own: URLs only, and in their tier. */
void backends_api_add(WebRequest *request, const char *user);
void backends_api_list(WebRequest *request, const StatusQuery *query);
/* For these three, `query` names one owner and one id. */
void backends_api_show(WebRequest *request, const StatusQuery *query);
void backends_api_change(WebRequest *request, const StatusQuery *query);
void backends_api_remove(WebRequest *request, const StatusQuery *query);
