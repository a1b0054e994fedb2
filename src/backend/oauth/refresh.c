#include "backend/oauth/refresh.h"

#include "backend/oauth/requests.h"
#include "store/tables/credentials.h"

#define WAIT_SECONDS (OAUTH_SECONDS + 5)
#define SAVE_SECONDS 15
#define PAUSE_SECONDS 0.25

static StoreLock *wait_for_turn(Store *store, const Account *account, Cancel *cancel, GError **error) {
    for (Deadline deadline = deadline_in(WAIT_SECONDS);; g_clear_error(error)) {
        StoreLock *lock = grant_lock(store, &account->key, deadline_in(PAUSE_SECONDS), error);
        if (!g_error_matches(*error, STORE_ERROR, STORE_ERROR_BUSY) || deadline_passed(deadline) ||
            cancel_requested(cancel))
            return lock;
    }
}

/* The old refresh token is spent by now, so a short outage of the store is waited out. */
static bool save(Store *store, const Account *account, const Grant *grant, GError **error) {
    g_autofree char *text = grant_print(grant);
    g_autofree char *kind = account_kind(account, KIND_GRANT);
    for (Deadline deadline = deadline_in(SAVE_SECONDS);; g_clear_error(error)) {
        if (credential_replace(store, &account->key, kind, text, error))
            return true;
        bool passing = g_error_matches(*error, STORE_ERROR, STORE_ERROR_UNAVAILABLE) ||
                       g_error_matches(*error, STORE_ERROR, STORE_ERROR_BUSY);
        if (!passing || deadline_passed(deadline))
            return false;
        cancel_sleep(NULL, deadline_in(PAUSE_SECONDS));
    }
}

/* `error` is not NULL. */
static char *renew(Store *store, const ServerSpec *spec, const Account *account, const char *stale,
                   Cancel *cancel, GError **error) {
    g_autoptr(StoreLock) lock = wait_for_turn(store, account, cancel, error);
    g_autoptr(Grant) grant = NULL;
    if (!lock || !grant_load(store, account, KIND_GRANT, &grant, error) || !grant)
        return NULL;
    if (!g_str_equal(grant->access_token, stale))
        return g_steal_pointer(&grant->access_token);
    /* A store that cannot be written must say so before the refresh token is spent. */
    if (!grant->refresh_token || !save(store, account, grant, error))
        return NULL;
    if (oauth_fetch_tokens(spec, grant, NULL, error))
        return save(store, account, grant, error) ? g_steal_pointer(&grant->access_token) : NULL;
    g_autoptr(GError) unsaved = NULL;
    if (!grant->refresh_token)
        save(store, account, grant, &unsaved); /* only spares later calls the same refusal */
    return NULL;
}

bool refresh_grant(Store *store, const ServerSpec *spec, const Account *account, const char *stale,
                   Cancel *cancel, char **token, GError **error) {
    g_autoptr(GError) cause = NULL;
    *token = renew(store, spec, account, stale, cancel, &cause);
    return !cause ||
           fail(error, error_is(cause, SB_ERROR_UNAUTHORIZED) ? SB_ERROR_UNAUTHORIZED : SB_ERROR_UNAVAILABLE,
                "its sign-in could not be renewed: %s", cause->message);
}
