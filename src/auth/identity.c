#include "auth/identity.h"

#include "auth/run_token.h"
#include "base/json/writer.h"
#include "base/text.h"

static const char *keep(GStringChunk *strings, const char *text) {
    return text ? g_string_chunk_insert(strings, text) : NULL;
}

Identity identity_local(const char *user, const char *channel) {
    /* A script's unset variable must not make a user of its own, whom the store would take for everyone. */
    Caller caller = {.user = text_is_blank(user) ? NULL : user,
                     .channel = text_is_blank(channel) ? NULL : channel};
    return (Identity){.kind = caller.user ? IDENTITY_USER : IDENTITY_ANONYMOUS, .caller = caller};
}

bool identity_token_is_live(const Verifier *verifier, const Config *config, const char *token_id) {
    if (g_str_has_prefix(token_id, SIGN_ON_ID_PREFIX)) {
        token_cache_refresh(verifier->tokens);
        return config->auth.issuer != NULL;
    }
    g_autoptr(StoredToken) parent = token_cache_find(verifier->tokens, token_id);
    return parent != NULL;
}

static bool verify_run(Identity *self, GStringChunk *strings, const Verifier *verifier, const Config *config,
                       const char *bearer, GError **error) {
    g_auto(RunClaims) run = {0};
    if (!run_token_read(verifier->store, bearer, &run, error))
        return false;
    if (!identity_token_is_live(verifier, config, run.token_id))
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token that this run token was issued to has ended");
    if (run.user && token_cache_removed_at(verifier->tokens, run.user) >= run.issued_at)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the user of this run token has been removed");
    const Preset *preset = presets_find(&config->presets, run.preset);
    if (!preset || !presets_allow(&config->presets, run.user, preset))
        return fail(error, SB_ERROR_FORBIDDEN, "the preset '%s' is not allowed for this user", run.preset);
    Caller caller = {keep(strings, run.user), keep(strings, run.channel), keep(strings, run.preset),
                     .groups = keep(strings, run.groups)};
    *self = (Identity){IDENTITY_RUN, caller, .token_id = keep(strings, run.token_id)};
    return true;
}

static bool verify_signed_in(Identity *self, GStringChunk *strings, const Verifier *verifier,
                             const Config *config, const char *bearer, GError **error) {
    bool is_new = false;
    g_autoptr(SignedIn) who = sign_on_verify(verifier->sign_on, config, bearer, &is_new, error);
    if (!who)
        return false;
    token_cache_refresh(verifier->tokens);
    if (token_cache_removed_at(verifier->tokens, who->user) > who->issued_at)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the user has been removed since this token was issued");
    *self = (Identity){.kind = IDENTITY_USER,
                       .caller = {.user = keep(strings, who->user), .groups = keep(strings, who->groups)},
                       .token_id = keep(strings, who->token_id),
                       .expires_at = who->expires_at,
                       .signs_in = is_new};
    return true;
}

bool token_is_providers(const Config *config, const char *bearer) {
    return config->auth.issuer && !g_str_has_prefix(bearer, TOKEN_PREFIX) &&
           !g_str_has_prefix(bearer, RUN_TOKEN_PREFIX);
}

bool identity_verify(Identity *self, GStringChunk *strings, const Verifier *verifier, const Config *config,
                     const char *bearer, GError **error) {
    if (g_str_has_prefix(bearer, RUN_TOKEN_PREFIX))
        return verify_run(self, strings, verifier, config, bearer, error);
    if (token_is_providers(config, bearer))
        return verify_signed_in(self, strings, verifier, config, bearer, error);
    g_autoptr(StoredToken) token = token_cache_verify(verifier->tokens, bearer);
    if (!token)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token is unknown, revoked or expired");
    bool of_user = token->kind == HOLDER_USER;
    *self = (Identity){.kind = of_user ? IDENTITY_USER : IDENTITY_SERVICE,
                       .caller.user = of_user ? keep(strings, token->name) : NULL,
                       .token_id = keep(strings, token->id)};
    return true;
}

/* A run token is an agent's, and never an admin's. */
bool identity_is_admin(const Identity *self, const Config *config) {
    return self->kind == IDENTITY_USER && config->auth.admin_group &&
           caller_in_group(&self->caller, config, config->auth.admin_group);
}

char *identity_key(const Identity *self) {
    GString *key = g_string_new("{");
    write_string(key, "user", self->caller.user);
    write_string(key, "channel", self->caller.channel);
    write_string(key, "preset", self->caller.preset);
    /* A user stays the same across tokens. Anyone else is known by nothing but the token. */
    write_string(key, "token", self->caller.user ? NULL : self->token_id);
    write_object_end(key);
    return g_string_free(key, FALSE);
}
