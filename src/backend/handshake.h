/* handshake.h: opens a session, finding out which era and transport the backend speaks. */
#pragma once
#include "backend/session.h"

/* `*era` is what a command spoke the last time, to spare it the probe, and is updated. */
BackendSession *handshake(const TransportSetup *setup, const SessionOwner *owner, Era *era, Cancel *cancel,
                          GError **error);
