/* address.h: which network addresses are this machine's, and which are on the public internet. */
#pragma once
#include "base/error.h"

/* "localhost", or a loopback address in digits (IPv6 with or without brackets). Resolves nothing. */
bool address_is_loopback(const char *host);
/* An address in digits that is not loopback, private, link-local, shared, multicast or reserved, nor an
 * IPv6 wrapping of one. */
bool address_is_public(const char *digits);
/* Resolves a host and gives one of its addresses in digits. SB_ERROR_FORBIDDEN unless all are public. */
char *address_resolve_public(const char *host, GError **error);
