/* grant.h: one OAuth sign-in, from its start to its tokens, and its sealed rows in the store.
 *
 * Ownership: a Grant owns its strings, any of which may be NULL.
 * Threads:   one at a time. */
#pragma once
#include "config/spec.h"
#include "store/locks.h"

/* The kinds of credential, each kept for one Account. */
#define KIND_GRANT "oauth-tokens"
#define KIND_ATTEMPT "oauth-attempt"    /* a Grant that waits for the browser to come back */
#define KIND_CLIENT "oauth-client"      /* a Grant with only a client that has worked; one for all users */
#define KIND_WANTED "oauth-wanted"      /* the scopes that a 403 asked for */
#define KIND_LINK "oauth-link"          /* the sign-in link that was handed out */
#define KIND_MARK KIND_GRANT "-used-by" /* empty: this entry uses the nameless account */

/* Where a sign-in is kept. accounts.h chooses it. */
typedef struct {
    BackendKey key;
    const char *entry; /* the entry's id, if it is that entry's alone; else NULL */
} Account;
/* The store's name for one of the account's credentials. */
char *account_kind(const Account *self, const char *kind);

typedef struct {
    char *sign_in; /* random; a refresh keeps it */
    char *issuer, *token_endpoint, *resource;
    char *scope;  /* as asked for */
    bool guarded; /* the backend is on the internet, so what it names must be too */

    char *client_id, *client_secret, *auth_method, *redirect_uri;

    char *state, *verifier; /* of an attempt; then `state` is a hash of the answer that ended it */
    bool iss_required;
    bool issuer_unknown; /* its endpoints are configured, so there is no other to mix it up with */

    char *access_token, *refresh_token;
    gint64 due; /* when an attempt or link lapses, or to refresh, on the store's clock; 0 for never */
} Grant;

void grant_free(Grant *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grant, grant_free)
bool grant_is_due(const Grant *self);
gint64 time_from_now(double seconds);

/* Whether it is a remote backend with no Authorization header of its own, nor `"oauth": false`. */
bool oauth_applies(const ServerSpec *spec);
/* Whose credentials `user` (NULL: the operator, or anyone unnamed) uses for this backend. Borrows both. */
BackendKey grant_key(const ServerSpec *spec, const char *user);

/* `*grant` is NULL if there is none. */
bool grant_load(Store *store, const Account *account, const char *kind, Grant **grant, GError **error);
bool grant_save(Store *store, const Account *account, const char *kind, const Grant *grant, GError **error);
/* Saves it as KIND_GRANT, with the audit record of a sign-in. */
bool grant_save_sign_in(Store *store, const Account *account, const char *server_id, const Grant *grant,
                        GError **error);
bool grant_remove(Store *store, const Account *account, const char *kind, GError **error);
char *grant_print(const Grant *self);
/* Held, across processes, by whoever changes a key's credentials. */
StoreLock *grant_lock(Store *store, const BackendKey *key, Deadline deadline, GError **error);

/* An unguessable text that names an account, for links and for `state`. */
char *ticket_new(const Account *account);
/* The account that a text claims to name, which proves nothing. The caller frees `*user` and `*entry`, either
 * of which may be NULL. */
bool ticket_read(const char *ticket, char definition[HASH_SIZE], char **user, char **entry);
