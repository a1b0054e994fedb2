/* client_registration.h: who Switchboard is to an authorization server. */
#pragma once
#include "backend/oauth/grant.h"
#include "backend/oauth/metadata.h"

/* Fills in the client of an attempt whose issuer and redirect URI are set. It takes the configured one, else
 * the configured URL, else `known` (may be NULL) if that fits, and else registers a new one. */
bool oauth_choose_client(Grant *attempt, const ServerSpec *spec, const OAuthMetadata *authority,
                         const Grant *known, GError **error);
