/* questions.h: requests that go the other way, from us to a host.
 *
 * Threads: any; it blocks. */
#pragma once
#include "mcp/request_table.h"

/* Sends a request to a legacy host, and waits for its response. `cancel` may be NULL. */
Message *question_ask(RequestTable *requests, const Peer *peer, const char *method, Span params,
                      Deadline deadline, Cancel *cancel, GError **error);
/* Says why no answer came, and returns false. */
bool question_fail(Deadline deadline, GError **error);
