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
