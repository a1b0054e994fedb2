/* stdio.h: serves the one host that is on standard input and output. */
#pragma once
#include "auth/identity.h"
#include "service/signals.h"

/* Longer than on HTTP: a host that has stopped reading harms nobody else, and may only be suspended. */
#define DEFAULT_STDIO_CLIENT_SECONDS 300

/* Returns once the input has ended or `signals` was asked, and the requests in flight have been answered.
 * Large replies are given up once the host has read nothing for `client_seconds`. */
bool stdio_host_run(Service *service, const Identity *identity, Signals *signals, double client_seconds,
                    GError **error);
