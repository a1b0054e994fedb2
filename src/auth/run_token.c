#include "auth/run_token.h"

#include "auth/signed_token.h"
#include "base/json/writer.h"

#include <string.h>

#define PURPOSE "run token"

char *run_token_issue(const Store *store, const Caller *run, const char *token_id, double seconds) {
    g_assert(run->preset && token_id);
    g_autoptr(GString) claims = g_string_new("{");
    write_string(claims, "preset", run->preset);
    write_string(claims, "user", run->user);
    write_string(claims, "channel", run->channel);
    write_string(claims, "groups", run->groups);
    write_string(claims, "token", token_id);
    write_int(claims, "issued", g_get_real_time());
    write_int(claims, "expires", g_get_real_time() + (gint64)(seconds * G_USEC_PER_SEC));
    write_object_end(claims);
    g_autofree char *ticket = signed_token_make(store, PURPOSE, "", claims->str);
    return g_strconcat(RUN_TOKEN_PREFIX, ticket, NULL);
}

void run_claims_clear(RunClaims *self) {
    g_free(self->preset);
    g_free(self->user);
    g_free(self->channel);
    g_free(self->groups);
    g_free(self->token_id);
}

bool run_token_read(const Store *store, const char *token, RunClaims *claims, GError **error) {
    g_autofree char *json = g_str_has_prefix(token, RUN_TOKEN_PREFIX)
                                ? signed_token_open(store, PURPOSE, "", token + strlen(RUN_TOKEN_PREFIX))
                                : NULL;
    if (!json)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the run token was not issued here");
    Span fields = span_of(json);
    if (span_number(span_get(fields, "expires"), 0) <= (double)g_get_real_time())
        return fail(error, SB_ERROR_UNAUTHORIZED, "the run token has expired; route the request again");
    *claims = (RunClaims){
        span_string(span_get(fields, "preset")),  span_string(span_get(fields, "user")),
        span_string(span_get(fields, "channel")), span_string(span_get(fields, "groups")),
        span_string(span_get(fields, "token")),   (gint64)span_number(span_get(fields, "issued"), 0)};
    return true;
}
