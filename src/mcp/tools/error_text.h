/* error_text.h: a backend's failure in words for a model: what happened, whether the call may have run, and
 * what to do next. Secrets are masked. Every result is the caller's to free. */
#pragma once
#include "service/service.h"

/* For an error of backends_call. A `harmless` call changes nothing. */
char *error_text_of_call(Service *service, const Server *server, const Caller *caller, const GError *error,
                         bool harmless);
/* For a JSON-RPC error. */
char *error_text_of_response(const Server *server, const Message *response);
/* For a server that has no listing, or none that this caller may see. */
char *error_text_of_unlisted(Service *service, const Server *server, const Caller *caller);
/* Whether an error of backends_call leaves it open that the call has run. */
bool call_may_have_run(const GError *error);
