/* grant.h: one OAuth sign-in, from its start to its tokens, and its sealed rows in the store.
 *
 * Ownership: a Grant owns its strings, any of which may be NULL.
 * Threads:   one at a time. */
#pragma once
#include "config/spec.h"
#include "store/locks.h"

/* The kinds of credential, each kept for one backend and user. */
#define KIND_GRANT "oauth-tokens"
#define KIND_ATTEMPT "oauth-attempt" /* a Grant that waits for the browser to come back */
#define KIND_CLIENT "oauth-client"   /* a Grant with only a client that has worked; one for all users */
#define KIND_WANTED "oauth-wanted"   /* the scopes that a 403 asked for */
#define KIND_LINK "oauth-link"       /* the sign-in link that was handed out */

typedef struct {
    char *sign_in; /* random; a refresh keeps it */
    char *issuer, *token_endpoint, *resource;
    char *scope;  /* as asked for */
    bool guarded; /* the backend is on the internet, so what it names must be too */

    char *client_id, *client_secret, *auth_method, *redirect_uri;

    char *state, *verifier; /* of an attempt */
    bool iss_required;

    char *access_token, *refresh_token;
    gint64 due; /* when an attempt or link lapses, or to refresh, on the store's clock; 0 for never */
} Grant;

void grant_free(Grant *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grant, grant_free)
bool grant_is_due(const Grant *self);
gint64 time_from_now(double seconds);

/* Whether it is a remote backend with no Authorization header of its own. */
bool oauth_applies(const ServerSpec *spec);
/* Whose credentials `user` (NULL: the operator, or anyone unnamed) uses for this backend. Borrows both. */
BackendKey grant_key(const ServerSpec *spec, const char *user);

/* `*grant` is NULL if there is none. */
bool grant_load(Store *store, const BackendKey *key, const char *kind, Grant **grant, GError **error);
bool grant_save(Store *store, const BackendKey *key, const char *kind, const Grant *grant, GError **error);
char *grant_print(const Grant *self);
/* Held, across processes, by whoever changes a key's credentials. */
StoreLock *grant_lock(Store *store, const BackendKey *key, Deadline deadline, GError **error);

/* An unguessable text that names a key, for links and for `state`. */
char *ticket_new(const BackendKey *key);
/* The key that a text claims to name, which proves nothing. The caller frees `*user`, NULL for everyone. */
bool ticket_read(const char *ticket, char definition[HASH_SIZE], char **user);
