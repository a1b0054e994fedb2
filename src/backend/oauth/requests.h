/* requests.h: requests to the URLs that a backend names for signing in.
 *
 * The backend picks them, so one on the internet must not steer us to this machine or its network.
 *
 * Threads: any. */
#pragma once
#include "backend/oauth/grant.h"
#include "base/http_client.h"

#define OAUTH_SECONDS 15

/* Whether we, or the user's browser, may be sent to `url`. `guarded` is as in Grant. */
bool oauth_check_url(const ServerSpec *spec, bool guarded, const char *url, GError **error);
/* http_send, to a URL that passes that check. It sets the deadline and the limit on size. */
bool oauth_send(const ServerSpec *spec, bool guarded, HttpRequest request, HttpResponse *response,
                GError **error);
/* The body, if it is a JSON object; else absent. */
Span oauth_body(const HttpResponse *response);
/* "invalid_grant: it has expired", or else "HTTP 500". `secrets` are masked; NULL ends them. */
char *oauth_describe_refusal(const HttpResponse *response, const char *const *secrets);

/* Trades `code`, or with NULL the refresh token, for tokens. If the server refuses, the error is
 * SB_ERROR_UNAUTHORIZED, and a refresh token that it calls invalid is dropped. No other failure changes
 * `grant`. */
bool oauth_fetch_tokens(const ServerSpec *spec, Grant *grant, const char *code, GError **error);
