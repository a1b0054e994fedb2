/* parking.h: a question in the middle of a call, for a modern host.
 *
 * A legacy backend asks while its call stays open. A modern host can only be asked by ending its request with
 * `input_required`, and then sends the request again with the answer. So the first request is answered early
 * and parked: its thread stays in the backend's call. The repeated request runs nothing. It hands over the
 * answer, and replies with whatever the parked one comes to next: its result, or another question.
 *
 * The two meet through the RequestTable, so they may be on different replicas.
 *
 * Threads: each function runs on the thread that owns `request`, and blocks. */
#pragma once
#include "mcp/request_table.h"

/* As HostLink.ask. If the host never comes back, the request is cancelled. */
Message *parking_ask(HostRequest *request, const char *method, Span params, Deadline deadline,
                     GError **error);
/* For a request that is `answered_early`: passes its response on to the request that waits for it. */
void parking_finish(HostRequest *request, const GString *response);

/* Whether its `requestState` is one that parking_ask gave. */
bool parking_is_resumed_by(const HostRequest *request);
/* The response to such a request. NULL if it failed the request. */
GString *parking_resume(HostRequest *request);
