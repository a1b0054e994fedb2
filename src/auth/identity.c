#include "auth/identity.h"

#include "auth/run_token.h"
#include "base/json/writer.h"
#include "base/text.h"

static const char *keep(GStringChunk *strings, const char *text) {
    return text ? g_string_chunk_insert(strings, text) : NULL;
}

Identity identity_local(const char *user, const char *channel) {
    /* A script's unset variable must not make a user of its own, whom the store would take for everyone. */
    Caller caller = {text_is_blank(user) ? NULL : user, text_is_blank(channel) ? NULL : channel, NULL};
    return (Identity){.kind = caller.user ? IDENTITY_USER : IDENTITY_ANONYMOUS, .caller = caller};
}

static bool verify_run(Identity *self, GStringChunk *strings, TokenCache *tokens, const Store *store,
                       const Config *config, const char *bearer, GError **error) {
    g_auto(RunClaims) run = {0};
    if (!run_token_read(store, bearer, &run, error))
        return false;
    g_autoptr(StoredToken) parent = token_cache_find(tokens, run.token_id);
    if (!parent)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token that this run token was issued to has ended");
    if (run.user && token_cache_removed_at(tokens, run.user) >= run.issued_at)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the user of this run token has been removed");
    const Preset *preset = presets_find(&config->presets, run.preset);
    if (!preset || !presets_allow(&config->presets, run.user, preset))
        return fail(error, SB_ERROR_FORBIDDEN, "the preset '%s' is not allowed for this user", run.preset);
    Caller caller = {keep(strings, run.user), keep(strings, run.channel), keep(strings, run.preset)};
    *self = (Identity){IDENTITY_RUN, caller, keep(strings, run.token_id)};
    return true;
}

bool identity_verify(Identity *self, GStringChunk *strings, TokenCache *tokens, const Store *store,
                     const Config *config, const char *bearer, GError **error) {
    if (g_str_has_prefix(bearer, RUN_TOKEN_PREFIX))
        return verify_run(self, strings, tokens, store, config, bearer, error);
    g_autoptr(StoredToken) token = token_cache_verify(tokens, bearer);
    if (!token)
        return fail(error, SB_ERROR_UNAUTHORIZED, "the token is unknown, revoked or expired");
    bool of_user = token->kind == HOLDER_USER;
    *self = (Identity){.kind = of_user ? IDENTITY_USER : IDENTITY_SERVICE,
                       .caller.user = of_user ? keep(strings, token->name) : NULL,
                       .token_id = keep(strings, token->id)};
    return true;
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
