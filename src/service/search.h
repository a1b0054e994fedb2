/* search.h: a search as the running service does it: with backends' health, and on the record. */
#pragma once
#include "service/service.h"

/* Fills in the query's surroundings. Fails only for a query that is empty or past a limit. A search that is
 * only a trial (`explain`) leaves no record. */
Answer *search_run(Service *service, const Scope *scope, const Query *query, CallContext context,
                   TraceContext trace, GError **error);
/* An explained trial in another's name, so its note never holds that caller's sign-in link. It goes by what
 * any process has last seen of each backend. `suspect` (may be NULL) is the id of a tool to judge even if it
 * is not on the short list. */
Answer *search_try(Service *service, const Scope *scope, const Query *query, const char *suspect,
                   GError **error);

/* An estimate, at four characters each. */
gint64 search_tokens(size_t chars);
