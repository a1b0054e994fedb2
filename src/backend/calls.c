/* Making a call, and deciding whether it may be made again. A call that may have run never is. */
#include "backend/pool.h"

static bool may_try_again(const Work *work, const GError *error, Failure failure) {
    if (cancel_requested(work->cancel) || failure.continued)
        return false;
    if (error_is(error, SB_ERROR_UNAVAILABLE))
        return failure.trouble == TROUBLE_SESSION;
    return work->repeatable && error_is(error, SB_ERROR_BROKEN) && failure.trouble != TROUBLE_CALL;
}

/* A backend that was replaced by one of the other era has no session to turn away, so it refuses the
 * request's form instead. */
static void suspect_era(GError *error, Failure *failure) {
    int status = failure->http_status;
    if (error_is(error, SB_ERROR_FAILED) && (status == 400 || status == 404 || status == 405) &&
        !failure->continued) {
        error->code = SB_ERROR_UNAVAILABLE;
        failure->trouble = TROUBLE_SESSION;
    }
}

bool slot_run(Slot *self, const Work *work, GError **error) {
    for (bool last = false;; last = true) {
        bool fresh = false;
        g_autoptr(Link) link = slot_connect(self, work->serving, work->cancel, &fresh, error);
        if (!link)
            return false;
        Failure failure = {0};
        g_autoptr(GError) cause = NULL;
        bool done = work->attempt(link->session, work->data, &failure, &cause);
        suspect_era(cause, &failure);
        bool recovered = link_report(link, cause, failure);
        if (work->serving && (fresh || recovered) && failure.trouble == TROUBLE_CALL)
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

static bool attempt_call(Session *session, void *data, Failure *failure, GError **error) {
    Calling *calling = data;
    calling->response = session_call(session, calling->call, calling->seconds, failure, error);
    return calling->response;
}

Message *backends_call(Backends *self, const ServerSpec *spec, const char *user, const Call *call,
                       GError **error) {
    g_autoptr(Slot) slot = pool_slot(self, spec, user, error);
    Calling calling = {call, spec->call_seconds, NULL};
    Work work = {true, call->repeatable, call->cancel, attempt_call, &calling};
    if (slot && slot_run(slot, &work, error) && message_error_code(calling.response) == RPC_HEADER_MISMATCH)
        pool_announce(slot, BACKEND_TOOLS_CHANGED); /* our copy of the schema is out of date */
    return calling.response;
}
