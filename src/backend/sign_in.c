#include "backend/sign_in.h"

#include "backend/oauth/accounts.h"
#include "backend/pool.h"

char *sign_in_begin(Backends *self, const ServerSpec *spec, const char *user, const char *redirect_uri,
                    GError **error) {
    Account account = account_for_sign_in(self->core.sign_ins, spec, user);
    return oauth_begin(self->store, spec, &account, redirect_uri, error);
}

bool sign_in_complete(Backends *self, const ServerSpec *spec, const char *user, const OAuthReturn *answer,
                      GError **error) {
    GrantCache *cache = self->core.sign_ins;
    Account account = account_for_sign_in(cache, spec, user);
    if (!oauth_finish(self->store, spec, &account, answer, error))
        return false;
    bool recorded = accounts_record(cache, self->store, spec, &account, error);
    grant_cache_reload(cache);
    return recorded;
}

bool sign_out(Backends *self, const ServerSpec *spec, const char *user, bool *was_signed_in, GError **error) {
    Account account = account_in_use(self->core.sign_ins, spec, user);
    return oauth_forget(self->store, spec, &account, was_signed_in, error);
}

bool sign_in_held_by_sibling(Backends *self, const ServerSpec *spec, const char *user) {
    GrantCache *cache = self->core.sign_ins;
    Account own = account_in_use(cache, spec, user);
    g_auto(GStrv) siblings = grant_cache_siblings(cache, spec);
    bool held = own.entry && grant_cache_has(cache, &(Account){own.key, NULL});
    for (size_t i = 0; siblings[i]; i++)
        held |= grant_cache_has(cache, &(Account){own.key, siblings[i]});
    return held;
}
