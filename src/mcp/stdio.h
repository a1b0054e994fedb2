/* stdio.h: serves the one host that is on standard input and output. */
#pragma once
#include "auth/identity.h"
#include "service/signals.h"

/* Returns once the input has ended or `signals` was asked, and the requests in flight have been answered. */
bool stdio_host_run(Service *service, const Identity *identity, Signals *signals, GError **error);
