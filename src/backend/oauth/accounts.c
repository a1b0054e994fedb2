#include "backend/oauth/accounts.h"

#include "store/tables/credentials.h"

static Account named(const ServerSpec *spec, const char *user) {
    return (Account){grant_key(spec, user), spec->id};
}

static Account nameless(const ServerSpec *spec, const char *user) {
    return (Account){grant_key(spec, user), NULL};
}

static bool any_is_marked(GrantCache *cache, const BackendKey *key, char *const *ids) {
    for (; *ids; ids++)
        if (grant_cache_is_marked(cache, &(Account){*key, *ids}))
            return true;
    return false;
}

Account account_in_use(GrantCache *cache, const ServerSpec *spec, const char *user) {
    Account own = named(spec, user);
    if (grant_cache_has(cache, &own))
        return own;
    g_auto(GStrv) siblings = grant_cache_siblings(cache, spec);
    bool taken = !grant_cache_is_marked(cache, &own) && any_is_marked(cache, &own.key, siblings);
    return taken ? own : nameless(spec, user);
}

bool account_is_signed_in(GrantCache *cache, const ServerSpec *spec, const char *user) {
    Account account = account_in_use(cache, spec, user);
    return grant_cache_has(cache, &account);
}

Account account_for_sign_in(GrantCache *cache, const ServerSpec *spec, const char *user) {
    Account own = named(spec, user);
    g_auto(GStrv) siblings = grant_cache_siblings(cache, spec);
    bool alone =
        !*siblings || (grant_cache_is_marked(cache, &own) && !any_is_marked(cache, &own.key, siblings));
    return alone && !grant_cache_has(cache, &own) ? nameless(spec, user) : own;
}

static bool set_mark(Store *store, const BackendKey *key, const char *id, bool marked, GError **error) {
    g_autofree char *kind = account_kind(&(Account){*key, id}, KIND_MARK);
    return marked ? credential_put(store, key, kind, "", error) : credential_remove(store, key, kind, error);
}

bool accounts_record(GrantCache *cache, Store *store, const ServerSpec *spec, const Account *account,
                     GError **error) {
    const BackendKey *key = &account->key;
    g_auto(GStrv) siblings = grant_cache_siblings(cache, spec);
    /* The others keep it. Their marks stop this entry from falling back to it when it signs out. */
    bool leaves_unmarked = account->entry && grant_cache_has(cache, &(Account){*key, NULL}) &&
                           !any_is_marked(cache, key, siblings);
    for (size_t i = 0; leaves_unmarked && siblings[i]; i++)
        if (!set_mark(store, key, siblings[i], true, error))
            return false;
    return set_mark(store, key, spec->id, !account->entry, error);
}
