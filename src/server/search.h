/* search.h: a search as the running service does it: with backends' health, and on the record. */
#pragma once
#include "server/service.h"

/* Fills in the query's surroundings. Fails only for a query that is empty or past a limit. A search that is
 * only a trial (`explain`) leaves no record. */
Answer *search_run(Service *service, const Scope *scope, const Query *query, GError **error);
