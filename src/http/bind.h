/* bind.h: a listening socket for an address as a person writes it. */
#pragma once
#include "base/error.h"

typedef struct {
    int socket, port;
    bool loopback;
    char *url; /* "http://127.0.0.1:7700", with the port that was really bound; the caller frees it */
} Bound;

/* "HOST:PORT", "[IPV6]:PORT", or a port alone, which is on loopback. Port 0 is any free one. */
bool bind_address(const char *address, Bound *bound, GError **error);

/* Closing a listening socket resets the connections in its queue, whose clients may have sent a request
 * already. This lets no more in, and waits a moment for another thread to accept those that are there. */
void listen_drain(int socket);
