#include "auth/dashboard_key.h"

#include "auth/signed_token.h"
#include "base/error.h"
#include "store/tables/tokens.h"

#define PURPOSE "dashboard"
#define DAY_SECONDS 86400

/* A key names the last revocation before it, so no two machines' clocks are compared. */
char *dashboard_key_new(Store *store, double days, GError **error) {
    gint64 revoked_at = 0;
    if (!revocation_get(store, PURPOSE, &revoked_at, error))
        return NULL;
    gint64 until = g_get_real_time() / G_USEC_PER_SEC + (gint64)(days * DAY_SECONDS);
    g_autofree char *json =
        g_strdup_printf("{\"until\":%" G_GINT64_FORMAT ",\"after\":%" G_GINT64_FORMAT "}", until, revoked_at);
    return signed_token_make(store, PURPOSE, "", json);
}

bool dashboard_key_check(Store *store, const char *key, GError **error) {
    g_autofree char *json = signed_token_open(store, PURPOSE, "", key);
    bool live = json && span_number(span_get(span_of(json), "until"), 0) > (double)g_get_real_time() / 1e6;
    gint64 revoked_at = 0;
    if (live && !revocation_get(store, PURPOSE, &revoked_at, error))
        return false;
    return (live && (gint64)span_number(span_get(span_of(json), "after"), -1) == revoked_at) ||
           fail(error, SB_ERROR_UNAUTHORIZED,
                "this link is wrong, expired or revoked; `switchboard dashboard` prints a new one");
}

bool dashboard_keys_revoke(Store *store, GError **error) {
    return revocation_renew(store, PURPOSE, error);
}
