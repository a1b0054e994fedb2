#include "backend/context/roots.h"

#include "base/plain_error.h"

#define ASK_SECONDS 60
#define ROUND_TRIP_SECONDS 5
#define ASKS_AGAIN_SECONDS 1 /* some servers ask only within a call, or only once */
#define ASKS_AGAIN_POLL_SECONDS 0.005
/* Nothing tells when a server has checked the folders and put them to use. One that is slow to answer, as on
 * a busy machine, is given longer. */
#define APPLY_SECONDS 0.2
#define APPLY_ROUND_TRIPS 5
#define LONGEST_APPLY_SECONDS 2

static void announce(void *data) {
    BackendSession *session = data;
    Transport *transport = session->transport;
    transport->ops->send(
        transport, session_encode_request(session, &(Call){.method = "notifications/roots/list_changed"}, 0));
}

void roots_begin(BackendSession *session) {
    sole_host_await_roots(session->owner.host);
    session->roots.watch = (RootsWatch){announce, session};
    sole_host_watch(session->owner.host, &session->roots.watch);
    session->roots.begun = true;
}

void roots_end(BackendSession *session) {
    if (session->roots.begun)
        sole_host_unwatch(session->owner.host, &session->roots.watch);
}

char *roots_give(BackendSession *session) {
    guint version = 0;
    char *result = session->roots.begun ? sole_host_roots(session->owner.host, &version) : NULL;
    session->roots.given = version;
    return result;
}

bool roots_ask(BackendSession *session, const HostLink *host, GError **error) {
    if (!session->roots.begun || !host->roots || !host->ask)
        return true;
    g_autoptr(Message) answer =
        host->ask("roots/list", span_of("{}"), deadline_in(ASK_SECONDS), host->data, NULL);
    if (!answer)
        return fail_plainly(error, SB_ERROR_UNAVAILABLE, "the host did not give the roots that it needs");
    sole_host_set_roots(session->owner.host, sole_host_doubts(session->owner.host), answer->result);
    return true;
}

/* Once it is answered, the backend has read all that was sent before. Not every server knows `ping`. */
static void round_trip(BackendSession *session, Cancel *cancel) {
    Call list = {.method = "tools/list", .cancel = cancel};
    g_autoptr(Message) reply = session_request(session, &list, ROUND_TRIP_SECONDS, &(Failure){0}, NULL);
}

static void await_applied(BackendSession *session, guint version, Cancel *cancel) {
    Deadline deadline = deadline_in(ASKS_AGAIN_SECONDS);
    if (session->roots.given < version)
        round_trip(session, cancel);
    while (session->roots.given < version && !deadline_passed(deadline) &&
           cancel_sleep(cancel, deadline_in(ASKS_AGAIN_POLL_SECONDS)))
        continue;
    gint64 began = g_get_monotonic_time();
    round_trip(session, cancel);
    Deadline applied = deadline_in(APPLY_SECONDS) + APPLY_ROUND_TRIPS * (g_get_monotonic_time() - began);
    if (cancel_sleep(cancel, MIN(applied, deadline_in(LONGEST_APPLY_SECONDS))))
        session->roots.applied = version;
}

bool roots_settle(BackendSession *session, const Call *call, GError **error) {
    SessionRoots *roots = &session->roots;
    if (!roots->begun)
        return true;
    if (!roots->given && !roots->had_time_to_ask) {
        round_trip(session, call->cancel);
        roots->had_time_to_ask = !cancel_requested(call->cancel);
    }
    if (roots->given && !roots_ask(session, &call->host, error))
        return false;
    guint version = sole_host_await_roots(session->owner.host);
    if (roots->given && roots->applied < version)
        await_applied(session, version, call->cancel);
    return !cancel_requested(call->cancel) || fail_plainly(error, SB_ERROR_UNAVAILABLE, "cancelled");
}
