/* error_text.h: a backend's failure in words for a model: what happened, whether the call may have run, and
 * what to do next. The cause is for the backend's owner alone (service/ownership.h), with secrets masked.
 * Every result is the caller's to free. */
#pragma once
#include "auth/identity.h"

/* For an error of backends_call. A `harmless` call changes nothing. */
char *error_text_of_call(Service *service, const Server *server, const Identity *identity,
                         const GError *error, bool harmless);
/* For a JSON-RPC error. It answers the caller's own request, as a result does, so any caller is told it. */
char *error_text_of_response(const Server *server, const Message *response);
/* For a server that has no listing, or none that this caller may see. */
char *error_text_of_unlisted(Service *service, const Server *server, const Identity *identity);
/* The JSON to give in place of a tool's `isError` result. NULL for the owner, who gets it as it came. */
char *error_text_mask_result(const Server *server, const Identity *identity, Span result);
/* Whether an error of backends_call leaves it open that the call has run. */
bool call_may_have_run(const GError *error);
