/* subscription.h: tells a host when backends that have resources or prompts come, go or change, or when a
 * list that was too slow for a request has come. Our own list of tools never does. */
#pragma once
#include "mcp/request.h"

typedef enum { CHANGE_RESOURCES = 1, CHANGE_PROMPTS = 2 } Change;
const char *change_method(Change change);

/* Calls `changed`, on this thread, for each change in the caller's scope. Returns once `until` is requested.
 */
void changes_follow(Service *service, const Caller *caller, Cancel *until,
                    void (*changed)(Change change, void *data), void *data);

/* `subscriptions/listen`; see MethodFunc. */
bool subscription_listen(HostRequest *request, GString *out);
