#include "backend/oauth/flow.h"

#include "backend/oauth/challenge.h"
#include "backend/oauth/client_registration.h"
#include "backend/oauth/requests.h"
#include "base/plain_error.h"
#include "base/url.h"
#include "config/secrets.h"
#include "store/tables/credentials.h"

#include <sodium.h>
#include <string.h>

#define LOCK_SECONDS (2 * OAUTH_SECONDS)
#define MAX_REASON_CHARS 200

/* What is asked for now, what the last sign-in had, and what a 403 has asked for since. */
static bool choose_scope(Grant *attempt, Store *store, const Account *account, const char *basic,
                         const OAuthMetadata *authority, GError **error) {
    g_autoptr(Grant) last = NULL;
    g_autofree char *wanted = NULL;
    g_autofree char *kind = account_kind(account, KIND_WANTED);
    if (!grant_load(store, account, KIND_GRANT, &last, error) ||
        !credential_get(store, &account->key, kind, &wanted, error))
        return false;
    bool same_issuer = last && g_str_equal(last->issuer, authority->issuer);
    g_autofree char *earlier = same_issuer ? scopes_join(last->scope, wanted) : NULL;
    g_autofree char *scope = scopes_join(basic, earlier);
    /* On its own it would replace the server's default scopes. */
    bool offline = scope && oauth_metadata_lists(authority, "scopes_supported", "offline_access");
    attempt->scope = scopes_join(scope, offline ? "offline_access" : NULL);
    return true;
}

/* The client is the same for all users and accounts. */
static Account client_account(const Account *account) {
    return (Account){{account->key.definition, NULL, account->key.registration}, NULL};
}

/* A configured client belongs to the issuer that it first worked with. Were a backend free to name another,
 * it could have the client's secret sent to itself. */
static const char *bound_issuer(const ServerSpec *spec, const Grant *known) {
    const OAuthSettings *settings = &spec->oauth;
    bool pinned = settings->token_url || settings->metadata_url; /* so the backend has no say */
    return settings->issuer || pinned || !settings->client_id || !known ? settings->issuer : known->issuer;
}

/* OpenID Connect gives a refresh token for `offline_access`, but only after asking for consent. Google offers
 * no such scope, and wants a parameter instead, which other providers must ignore. */
static void ask_for_refresh_token(GString *query, const Grant *attempt, const OAuthMetadata *authority,
                                  GUri *endpoint) {
    bool by_scope = scopes_cover(attempt->scope, "offline_access");
    bool lacks_scope = oauth_metadata_lists(authority, "scopes_supported", "openid") &&
                       !oauth_metadata_lists(authority, "scopes_supported", "offline_access");
    const char *given = g_uri_get_query(endpoint) ? g_uri_get_query(endpoint) : "";
    if (!by_scope && !strstr(given, "access_type="))
        form_add(query, "access_type", "offline");
    if ((by_scope || lacks_scope || g_str_equal(g_uri_get_host(endpoint), "accounts.google.com")) &&
        !strstr(given, "prompt="))
        form_add(query, "prompt", "consent");
}

static char *authorization_url(const ServerSpec *spec, const Grant *attempt, const OAuthMetadata *authority) {
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, (const unsigned char *)attempt->verifier, strlen(attempt->verifier));
    g_autofree char *challenge = base64url(digest, sizeof digest);
    g_autoptr(GString) query = g_string_new("response_type=code");
    form_add(query, "client_id", attempt->client_id);
    form_add(query, "redirect_uri", attempt->redirect_uri);
    form_add(query, "state", attempt->state);
    form_add(query, "code_challenge", challenge);
    form_add(query, "code_challenge_method", "S256");
    form_add(query, "resource", attempt->resource);
    form_add(query, "audience", spec->oauth.audience);
    form_add(query, "scope", attempt->scope);
    g_autofree char *given = span_string(oauth_metadata_get(authority, "authorization_endpoint"));
    g_autoptr(GUri) uri = url_parse(given);
    ask_for_refresh_token(query, attempt, authority, uri);
    g_autofree char *endpoint = text_printable(given);
    return g_strconcat(endpoint, strchr(endpoint, '?') ? "&" : "?", query->str, NULL);
}

static char *begin(Store *store, const ServerSpec *spec, const Account *account, const char *redirect_uri,
                   GError **error) {
    g_auto(OAuthMetadata) authority = {0};
    Account everyone = client_account(account);
    g_autoptr(Grant) known = NULL;
    g_autoptr(Grant) unfinished = NULL;
    if (!grant_load(store, &everyone, KIND_CLIENT, &known, error) ||
        !grant_load(store, account, KIND_ATTEMPT, &unfinished, error) ||
        !oauth_metadata_find(&authority, spec, bound_issuer(spec, known), error))
        return NULL;
    g_autoptr(Grant) attempt = g_new(Grant, 1);
    *attempt = (Grant){.sign_in = random_token(12),
                       .issuer = g_strdup(authority.issuer),
                       .token_endpoint = span_string(oauth_metadata_get(&authority, "token_endpoint")),
                       .resource = g_strdup(authority.resource),
                       .guarded = authority.guarded,
                       .redirect_uri = g_strdup(redirect_uri),
                       .state = ticket_new(account),
                       .verifier = random_token(32),
                       .iss_required = span_is_true(
                           oauth_metadata_get(&authority, "authorization_response_iss_parameter_supported")),
                       .issuer_unknown = authority.issuer_unknown,
                       .due = time_from_now(OAUTH_ATTEMPT_SECONDS)};
    const char *scope = spec->oauth.scope ? spec->oauth.scope : authority.scope;
    /* A server that has forgotten a client tells only the browser, so an attempt that never came back is
     * reason to register anew. */
    bool ready = choose_scope(attempt, store, account, scope, &authority, error) &&
                 oauth_choose_client(attempt, spec, &authority, unfinished ? NULL : known, error) &&
                 grant_save(store, account, KIND_ATTEMPT, attempt, error);
    return ready ? authorization_url(spec, attempt, &authority) : NULL;
}

char *oauth_begin(Store *store, const ServerSpec *spec, const Account *account, const char *redirect_uri,
                  GError **error) {
    char *url = NULL;
    if (spec->problem)
        fail(error, SB_ERROR_FAILED, "%s", spec->problem);
    else if (!oauth_applies(spec))
        fail(error, SB_ERROR_INVALID, "%s",
             spec->oauth.off ? "its entry says \"oauth\": false; remove that to sign in"
             : spec->url     ? "its entry has an Authorization header; remove that to sign in with OAuth"
                             : "it is a command, which takes its credentials from its \"env\"");
    else
        url = begin(store, spec, account, redirect_uri, error);
    secrets_mask_error(spec, error ? *error : NULL);
    return url;
}

/* The issuer comes first: an answer from another server is not believed even when it is an error. */
static bool check_answer(const Grant *attempt, const OAuthReturn *answer, GError **error) {
    if (!attempt->issuer_unknown &&
        (answer->iss ? !g_str_equal(answer->iss, attempt->issuer) : attempt->iss_required))
        return fail_plainly(error, SB_ERROR_FORBIDDEN,
                            "the answer does not name the expected issuer (`iss`)");
    if (answer->code && !answer->error)
        return true;
    g_autofree char *said =
        g_strjoin(": ", answer->error ? answer->error : "no code", answer->error_description, NULL);
    g_autofree char *printable = text_printable(said);
    g_autofree char *reason = text_flatten(printable, MAX_REASON_CHARS);
    /* The reason came through the browser of whoever is signing in, so it tells them nothing new. */
    return fail_plainly(error, SB_ERROR_FORBIDDEN, "the sign-in was refused (%s)", reason);
}

static char *receipt_for(const char *state, const char *code) {
    g_autofree char *both = g_strjoin("\n", state, code, NULL);
    char hash[HASH_SIZE];
    hash_text(both, hash);
    return g_strdup(hash);
}

static bool redeem(Store *store, const ServerSpec *spec, const Account *account, Grant *grant,
                   const char *code, GError **error) {
    Account everyone = client_account(account);
    if (!oauth_fetch_tokens(spec, grant, code, error)) {
        if (!spec->oauth.client_id) /* the secret of one that we registered may have expired */
            grant_remove(store, &everyone, KIND_CLIENT, NULL);
        return false;
    }
    g_autofree char *state = grant->state;
    grant->state = receipt_for(state, code);
    g_clear_pointer(&grant->verifier, g_free);
    Grant client = {.issuer = grant->issuer,
                    .scope = grant->scope,
                    .client_id = grant->client_id,
                    .client_secret = grant->client_secret,
                    .auth_method = grant->auth_method,
                    .redirect_uri = grant->redirect_uri};
    return grant_remove(store, account, KIND_LINK, error) &&
           grant_save(store, &everyone, KIND_CLIENT, &client, error) &&
           grant_save_sign_in(store, account, spec->id, grant, error) &&
           grant_remove(store, account, KIND_WANTED, error);
}

static bool is_answered_by(const Grant *attempt, const OAuthReturn *answer, GError **error) {
    return (attempt && secret_equal(attempt->state, answer->state) && !grant_is_due(attempt)) ||
           fail_plainly(error, SB_ERROR_NOT_FOUND, "this sign-in has expired, or has been used or replaced");
}

static Grant *load_attempt(Store *store, const Account *account, const OAuthReturn *answer, GError **error) {
    g_autoptr(Grant) attempt = NULL;
    bool live =
        grant_load(store, account, KIND_ATTEMPT, &attempt, error) && is_answered_by(attempt, answer, error);
    return live ? g_steal_pointer(&attempt) : NULL;
}

bool oauth_finish(Store *store, const ServerSpec *spec, const Account *account, const OAuthReturn *answer,
                  GError **error) {
    /* Once before the lock too, so that strangers cannot keep it from a refresh. */
    g_autoptr(Grant) seen = load_attempt(store, account, answer, error);
    g_autoptr(StoreLock) lock =
        seen ? grant_lock(store, &account->key, deadline_in(LOCK_SECONDS), error) : NULL;
    g_autoptr(Grant) attempt = lock ? load_attempt(store, account, answer, error) : NULL;
    bool done = attempt && check_answer(attempt, answer, error) &&
                redeem(store, spec, account, attempt, answer->code, error);
    /* Only now, so that the same answer sent twice waits for the lock, and then finds the outcome. */
    if (attempt)
        grant_remove(store, account, KIND_ATTEMPT, NULL);
    secrets_mask_error(spec, error ? *error : NULL);
    return done;
}

bool oauth_was_finished_by(Store *store, const Account *account, const OAuthReturn *answer) {
    g_autoptr(Grant) grant = NULL;
    g_autofree char *receipt =
        answer->state && answer->code ? receipt_for(answer->state, answer->code) : NULL;
    return grant_load(store, account, KIND_GRANT, &grant, NULL) && grant &&
           secret_equal(grant->state, receipt);
}

bool oauth_forget(Store *store, const ServerSpec *spec, const Account *account, bool *was_signed_in,
                  GError **error) {
    g_autoptr(StoreLock) lock = grant_lock(store, &account->key, deadline_in(LOCK_SECONDS), error);
    g_autoptr(Grant) grant = NULL;
    if (!lock || !grant_load(store, account, KIND_GRANT, &grant, error))
        return false;
    *was_signed_in = grant;
    g_autoptr(GPtrArray) kinds = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *kind = NAMES(KIND_GRANT, KIND_ATTEMPT, KIND_WANTED, KIND_LINK); *kind; kind++)
        g_ptr_array_add(kinds, account_kind(account, *kind));
    g_ptr_array_add(kinds, account_kind(&(Account){account->key, spec->id}, KIND_MARK));
    /* A configured client stays bound to its issuer, or a backend would only have to suggest signing out. */
    if (!spec->oauth.client_id)
        g_ptr_array_add(kinds, g_strdup(KIND_CLIENT));
    g_ptr_array_add(kinds, NULL);
    return !grant || sign_in_remove(store, &account->key, spec->id, (const char *const *)kinds->pdata, error);
}
