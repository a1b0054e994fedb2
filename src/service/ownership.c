#include "service/ownership.h"

bool caller_owns(const Caller *caller, const char *token_id, const ServerSpec *spec) {
    /* With no token and in nobody's name it is the operator: at a shell, over stdio, or on a loopback `serve`
     * that has never had tokens. A process that is started with --user or --channel speaks for others. */
    if (!token_id && !caller->user && !caller->channel)
        return true;
    /* A server that the operator put in a user's tier may hold the operator's secrets. And what a run is told
     * may be posted to a channel. */
    return spec->by_user && !caller->preset && !caller->channel && g_strcmp0(spec->owner, caller->user) == 0;
}
