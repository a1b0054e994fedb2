/* bearer.h: one request to a backend's own origin, with its configured headers and an access token.
 *
 * Threads: any; it blocks. */
#pragma once
#include "base/http_client.h"
#include "config/spec.h"

/* As http_send. `token` may be NULL. A redirect is followed only within the origin or up to its HTTPS,
 * since the headers go with it. */
bool bearer_send(Http *http, const ServerSpec *spec, const char *token, HttpRequest *request,
                 HttpResponse *response, GError **error);
