/* pages.h: reads all the pages of one of a backend's lists.
 *
 * A list is never cut in silence. Past a limit, or when a page fails, the whole reading fails. One that is
 * given with something left out says so, and the log says what. */
#pragma once
#include "backend/list_kind.h"
#include "backend/session.h"

/* A JSON array of the items, byte for byte, and each key once. Errors are as for session_request. */
char *pages_read(BackendSession *session, const ListKind *kind, Cancel *cancel, Failure *failure,
                 GError **error);
/* The same, and tells whether the backend has, or may have, more than these. */
char *pages_read_telling(BackendSession *session, const ListKind *kind, Cancel *cancel, bool *partial,
                         Failure *failure, GError **error);
