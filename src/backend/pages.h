/* pages.h: reads all the pages of one of a backend's lists.
 *
 * A list is never cut in silence. Past a limit, or when a page fails, the whole reading fails. What is left
 * out of a list that is given is logged as a warning. */
#pragma once
#include "backend/list_kind.h"
#include "backend/session.h"

/* A JSON array of the items, byte for byte, and each key once. Errors are as for session_request. */
char *pages_read(BackendSession *session, const ListKind *kind, Cancel *cancel, Failure *failure,
                 GError **error);
