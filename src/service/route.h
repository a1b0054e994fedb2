/* route.h: the one way to the front door for `POST /route` and `switchboard route`, which records each
 * decision. */
#pragma once
#include "service/service.h"

/* As door_decide(), on the current catalog. `token_id` and `traceparent` may be NULL. */
RouteDecision *route_decide(Service *service, const RouteRequest *route, const char *token_id,
                            const char *traceparent, GError **error);
