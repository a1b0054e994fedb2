#include "server/dashboard_key.h"

#include "server/signed.h"

#define PURPOSE "dashboard"
#define DAY_SECONDS 86400

char *dashboard_key_new(const Store *store, double days) {
    gint64 until = g_get_real_time() / G_USEC_PER_SEC + (gint64)(days * DAY_SECONDS);
    g_autofree char *json = g_strdup_printf("{\"until\":%" G_GINT64_FORMAT "}", until);
    return signed_make(store, PURPOSE, "", json);
}

bool dashboard_key_is_valid(const Store *store, const char *key) {
    g_autofree char *json = key ? signed_open(store, PURPOSE, "", key) : NULL;
    return json && span_number(span_get(span_of(json), "until"), 0) > (double)g_get_real_time() / 1e6;
}
