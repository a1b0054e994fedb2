/* subscription.h: tells a host when its exposed tools change, when backends that have resources or prompts
 * come, go or change, or when a list that was too slow for a request has come. */
#pragma once
#include "mcp/request.h"

typedef enum { CHANGE_RESOURCES = 1, CHANGE_PROMPTS = 2, CHANGE_TOOLS = 4 } Change;
const char *change_method(Change change);

/* Calls `changed`, on this thread, for each change in the caller's scope. Returns once `until` is requested.
 */
void changes_follow(Service *service, const Caller *caller, Cancel *until,
                    void (*changed)(Change change, void *data), void *data);

/* A legacy host's stream of notices on HTTP, which lasts until the host hangs up. `digest` is
 * exposed_digest() as of its handshake. `opened` is called once it is admitted; if it is not, this gives the
 * refusal and sets `status`. */
GString *subscription_stream(RequestTable *requests, const Peer *peer, const char *digest,
                             void (*opened)(void *peer_data), int *status);
/* `subscriptions/listen`; see MethodFunc. */
bool subscription_listen(HostRequest *request, GString *out);
