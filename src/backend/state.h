/* state.h: how a connection to a backend fares, and what listeners are told of it. */
#pragma once

typedef enum {
    BACKEND_IDLE, /* not connected, and not known to be down */
    BACKEND_STARTING,
    BACKEND_UP,
    BACKEND_DOWN,
    BACKEND_SIGN_IN, /* it answered 401, or would, since this user has not signed in */
} BackendState;

typedef enum {
    BACKEND_TOOLS_CHANGED, /* it said so, a call has connected it anew, or the sign-in has changed */
    BACKEND_STATE_CHANGED, /* it has failed, perhaps again, or has recovered */
} BackendEvent;
