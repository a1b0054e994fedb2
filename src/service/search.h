/* search.h: a search as the running service does it: with backends' health, and on the record. */
#pragma once
#include "service/service.h"

/* What is known of a host's search besides its caller. */
typedef struct {
    const char *token_id; /* or NULL */
    TraceContext trace;
    const char *session; /* or NULL */
} Asker;

/* Fills in the query's surroundings. Fails only for a query that is empty or past a limit. `asker` is NULL on
 * the command line. A search that is only a trial (`explain`) leaves no record. */
Answer *search_run(Service *service, const Scope *scope, const Query *query, const Asker *asker,
                   GError **error);
/* An explained trial in another's name, so its note never holds that caller's sign-in link. */
Answer *search_try(Service *service, const Scope *scope, const Query *query, GError **error);

/* An estimate, at four characters each. */
gint64 search_tokens(size_t chars);
