/* Making a call, and deciding whether it may be made again. A call that may have run never is. */
#include "backend/pool.h"

static bool may_try_again(const Work *work, const GError *error, Failure failure) {
    if (cancel_requested(work->cancel) || failure.continued)
        return false;
    if (error_is(error, SB_ERROR_UNAVAILABLE))
        return failure.scope == FAILURE_SESSION;
    return work->repeatable && error_is(error, SB_ERROR_BROKEN) && failure.scope != FAILURE_CALL;
}

/* A backend that was replaced by one of the other era has no session to turn away, so it refuses the
 * request's form instead. */
static void suspect_era(GError *error, Failure *failure) {
    int status = failure->http_status;
    if (error_is(error, SB_ERROR_FAILED) && (status == 400 || status == 404 || status == 405) &&
        !failure->continued) {
        error->code = SB_ERROR_UNAVAILABLE;
        failure->scope = FAILURE_SESSION;
    }
}

bool pool_entry_run(PoolEntry *self, const Work *work, GError **error) {
    for (bool last = false;; last = true) {
        bool fresh = false;
        g_autoptr(SessionRef) connection =
            pool_entry_connect(self, work->serving, work->cancel, &fresh, error);
        if (!connection)
            return false;
        Failure failure = {0};
        g_autoptr(GError) cause = NULL;
        bool done = work->attempt(connection->session, work->data, &failure, &cause);
        suspect_era(cause, &failure);
        bool recovered = session_ref_report(connection, cause, failure);
        if (work->serving && (fresh || recovered) && failure.scope == FAILURE_CALL)
            pool_announce(self, BACKEND_TOOLS_CHANGED);
        if (done)
            return true;
        if (last || !may_try_again(work, cause, failure)) {
            error_mask(cause, self->spec);
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
}

typedef struct {
    const Call *call;
    double seconds;
    Message *response;
} Calling;

static bool attempt_call(BackendSession *session, void *data, Failure *failure, GError **error) {
    Calling *calling = data;
    calling->response = session_call(session, calling->call, calling->seconds, failure, error);
    return calling->response;
}

Message *backends_call(Backends *self, const ServerSpec *spec, const char *user, const Call *call,
                       GError **error) {
    g_autoptr(PoolEntry) entry = pool_entry(self, spec, user, error);
    Calling calling = {call, spec->call_seconds, NULL};
    Work work = {true, call->repeatable, call->cancel, attempt_call, &calling};
    if (entry && pool_entry_run(entry, &work, error) &&
        message_error_code(calling.response) == RPC_HEADER_MISMATCH)
        pool_announce(entry, BACKEND_TOOLS_CHANGED); /* our copy of the schema is out of date */
    return calling.response;
}
