#include "backend/calls.h"

#include "backend/context/roots.h"
#include "backend/oauth/accounts.h"
#include "backend/pages.h"
#include "backend/pool.h"
#include "base/backoff.h"
#include "config/secrets.h"

#define LATE_TOOL_BACKOFF ((Backoff){0.05, 0.4})

/* SB_ERROR_UNAVAILABLE is proof that nothing was dispatched. Only a lost session is worth a second try at
 * once: an address that has just refused a connection will do so again. */
static bool may_try_again(const Work *work, const GError *error, Failure failure) {
    if (cancel_requested(work->cancel) || failure.continued)
        return false;
    if (error_is(error, SB_ERROR_UNAVAILABLE))
        return failure.scope == FAILURE_SESSION;
    return work->repeatable && error_is(error, SB_ERROR_BROKEN) && failure.scope != FAILURE_CALL;
}

bool work_run(const Work *work, PoolEntry *entry, GError **error) {
    for (bool last = false;; last = true) {
        g_auto(Lease) lease = {.serving = work->serving};
        if (!lease_take(&lease, entry, work->cancel, error))
            return false;
        Failure failure = {0};
        g_autoptr(GError) cause = NULL;
        bool done = work->attempt(lease.connection->session, work->data, &failure, &cause);
        bool recovered = connection_report(lease.connection, cause, failure);
        /* The stored listing is of an earlier process or session. */
        if (work->serving && (lease.fresh || recovered) && failure.scope == FAILURE_CALL)
            entry->core->announce(entry, BACKEND_TOOLS_CHANGED);
        if (done)
            return true;
        if (last || !may_try_again(work, cause, failure)) {
            secrets_mask_error(entry->spec, cause);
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

/* The caller knows the tool from an earlier process. Like any host, we see this one list it before we call
 * it. If it never does, the call goes out all the same, and the backend says what is wrong. */
static void await_tool(BackendSession *session, const Call *call) {
    for (guint polls = 0; warm_up_awaits(&session->warm_up, call->params); polls++) {
        if (polls && !cancel_sleep(call->cancel, deadline_in(backoff_seconds(LATE_TOOL_BACKOFF, polls - 1))))
            return;
        g_autofree char *tools = pages_read(session, LIST_TOOLS, call->cancel, &(Failure){0}, NULL);
        if (!tools)
            return;
        warm_up_note(&session->warm_up, span_of(tools));
    }
}

static bool attempt_call(BackendSession *session, void *data, Failure *failure, GError **error) {
    Calling *calling = data;
    if (!roots_settle(session, calling->call, error))
        return false;
    if (session->setup.spec->argv && g_str_equal(calling->call->method, "tools/call"))
        await_tool(session, calling->call);
    calling->response = session_call(session, calling->call, calling->seconds, failure, error);
    return calling->response;
}

/* A failure may quote the access token, which is in no entry and may be the operator's. Takes `response`. */
static Message *without_token(Backends *self, const ServerSpec *spec, const char *user, Message *response) {
    bool failed = response->error.data || span_is_true(span_get(response->result, "isError"));
    if (!failed || !oauth_applies(spec))
        return response;
    Account account = account_in_use(self->core.sign_ins, spec, user);
    g_autofree char *token = grant_cache_peek(self->core.sign_ins, &account);
    if (!token)
        return response;
    g_autofree char *masked = secrets_mask_in_json(span_of(response->text), (char *const *)NAMES(token));
    message_free(response);
    return message_new(span_of(masked));
}

Message *backends_call(Backends *self, const ServerSpec *spec, const char *user, const Call *call,
                       GError **error) {
    g_autoptr(PoolEntry) entry = pool_get(self, spec, user, error);
    Calling calling = {call, spec->call_seconds, NULL};
    Work work = {true, call->repeatable, call->cancel, attempt_call, &calling};
    if (!entry || !work_run(&work, entry, error))
        return NULL;
    /* Our copy of the schema, or the session's revision, may be out of date. Listing again mends either. */
    int code = message_error_code(calling.response);
    if (code == RPC_HEADER_MISMATCH || code == RPC_UNSUPPORTED_VERSION)
        entry->core->announce(entry, BACKEND_TOOLS_CHANGED);
    return without_token(self, spec, user, calling.response);
}
