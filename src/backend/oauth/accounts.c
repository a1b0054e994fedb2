#include "backend/oauth/accounts.h"

#include "base/log.h"
#include "base/text.h"
#include "store/tables/credentials.h"

#define SEVERAL "*" /* a mark that is no entry's id */

static Account named(const ServerSpec *spec, const char *user) {
    return (Account){grant_key(spec, user), spec->id};
}

static Account nameless(const ServerSpec *spec, const char *user) {
    return (Account){grant_key(spec, user), NULL};
}

static bool marks_another(char *const *marks, const char *id) {
    for (; *marks; marks++)
        if (!g_str_equal(*marks, id) && !g_str_equal(*marks, SEVERAL))
            return true;
    return false;
}

Account account_in_use(GrantCache *cache, const ServerSpec *spec, const char *user) {
    Account own = named(spec, user);
    if (grant_cache_has(cache, &own))
        return own;
    g_auto(GStrv) siblings = grant_cache_siblings(cache, spec);
    g_auto(GStrv) marks = grant_cache_marks(cache, &own.key);
    bool taken = !list_has(marks, spec->id) && ((*siblings && *marks) || list_has(marks, SEVERAL));
    return taken ? own : nameless(spec, user);
}

bool account_is_signed_in(GrantCache *cache, const ServerSpec *spec, const char *user) {
    Account account = account_in_use(cache, spec, user);
    return grant_cache_has(cache, &account);
}

Account account_for_sign_in(GrantCache *cache, const ServerSpec *spec, const char *user) {
    Account own = named(spec, user);
    g_auto(GStrv) siblings = grant_cache_siblings(cache, spec);
    g_auto(GStrv) marks = grant_cache_marks(cache, &own.key);
    /* An entry that is marked but no sibling may be in another project's file. */
    bool alone = !marks_another(marks, spec->id) && (!*siblings || list_has(marks, spec->id));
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
    g_auto(GStrv) marks = grant_cache_marks(cache, key);
    /* The others keep it. Their marks stop this entry from falling back to it when it signs out. */
    bool leaves_another = account->entry && (*marks || grant_cache_has(cache, &(Account){*key, NULL}));
    for (size_t i = 0; leaves_another && !*marks && siblings[i]; i++)
        if (!set_mark(store, key, siblings[i], true, error))
            return false;
    return (!leaves_another || set_mark(store, key, SEVERAL, true, error)) &&
           set_mark(store, key, spec->id, !account->entry, error);
}

/* False if the store refused. */
static bool mark_several(GrantCache *cache, Store *store, const ServerSpec *spec) {
    g_autoptr(GPtrArray) users = grant_cache_nameless_users(cache, spec->definition);
    g_autoptr(GError) error = NULL;
    bool wrote = false;
    for (guint i = 0; i < users->len && !error; i++) {
        BackendKey key = grant_key(spec, users->pdata[i]);
        g_auto(GStrv) marks = grant_cache_marks(cache, &key);
        if (*marks && !list_has(marks, SEVERAL))
            wrote |= set_mark(store, &key, SEVERAL, true, &error);
    }
    if (wrote)
        grant_cache_reload(cache);
    if (error)
        log_debug("cannot record that %s has a sibling: %s", spec->id, error->message);
    return !error;
}

void accounts_note_siblings(GrantCache *cache, Store *store, const GPtrArray *specs) {
    for (guint i = 0; i < specs->len; i++) {
        const ServerSpec *spec = specs->pdata[i];
        g_auto(GStrv) siblings = oauth_applies(spec) ? grant_cache_siblings(cache, spec) : NULL;
        if (siblings && *siblings && !mark_several(cache, store, spec))
            return;
    }
}
