/* A run token scopes its bearer, and ends with its time, its parent or its preset. */
#include "auth/identity.h"
#include "auth/run_token.h"
#include "auth/signed_token.h"
#include "store/tables/users.h"
#include "support/scratch.h"

#include <string.h>

typedef struct {
    Scratch *folder;
    Store *store;
    TokenCache *tokens;
    Config *config;
    GStringChunk *strings;
    char *parent;
} Fixture;

static const Caller ana = {.user = "ana", .channel = "sales", .preset = "general"};

static void set_up(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    static const char config[] = "{\"users\":{\"bo\":{\"presets\":[\"research\"]}}}";
    self->folder = scratch_new();
    self->store = store_open(&(StoreOptions){.state_dir = self->folder}, NULL);
    self->tokens = token_cache_new(self->store, NULL);
    self->config = config_parse(NULL, config, strlen(config), NULL);
    self->strings = g_string_chunk_new(64);
    g_free(token_create(self->store, HOLDER_SERVICE, "bot", 0, &self->parent, NULL));
}

static void tear_down(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_free(self->parent);
    g_string_chunk_free(self->strings);
    config_unref(self->config);
    token_cache_free(self->tokens);
    store_close(self->store);
    scratch_free(self->folder);
}

static void assert_refused(Fixture *self, const char *token, SbError code) {
    Identity identity;
    g_autoptr(GError) error = NULL;
    g_assert_false(identity_verify(&identity, self->strings, &(Verifier){self->store, self->tokens, NULL},
                                   self->config, token, &error));
    g_assert_error(error, SB_ERROR, (int)code);
}

static void test_works_until_its_parent_ends(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_autofree char *token = run_token_issue(self->store, &ana, self->parent, 600);
    Identity identity;
    g_assert_true(identity_verify(&identity, self->strings, &(Verifier){self->store, self->tokens, NULL},
                                  self->config, token, NULL));
    g_assert_cmpint(identity.kind, ==, IDENTITY_RUN);
    g_assert_cmpstr(identity.caller.user, ==, ana.user);
    g_assert_cmpstr(identity.caller.channel, ==, ana.channel);
    g_assert_cmpstr(identity.caller.preset, ==, ana.preset);
    g_assert_true(token_revoke(self->store, self->parent, NULL));
    assert_refused(self, token, SB_ERROR_UNAUTHORIZED);
}

static bool works(Fixture *self, const char *token) {
    Identity identity;
    return identity_verify(&identity, self->strings, &(Verifier){self->store, self->tokens, NULL},
                           self->config, token, NULL);
}

static void test_ends_with_its_user(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_autofree char *others =
        run_token_issue(self->store, &(Caller){.user = "cy", .preset = "general"}, self->parent, 600);
    for (int round = 0; round < 2; round++) { /* the name may be used again */
        g_autofree char *token = run_token_issue(self->store, &ana, self->parent, 600);
        g_assert_true(works(self, token));
        g_assert_true(user_remove(self->store, ana.user, NULL, NULL));
        assert_refused(self, token, SB_ERROR_UNAUTHORIZED);
    }
    g_assert_true(works(self, others));
}

static void test_expires(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_autofree char *token = run_token_issue(self->store, &ana, self->parent, -1);
    assert_refused(self, token, SB_ERROR_UNAUTHORIZED);
}

static void test_keeps_to_the_allowlist(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_autofree char *barred =
        run_token_issue(self->store, &(Caller){.user = "bo", .preset = "general"}, self->parent, 600);
    g_autofree char *gone =
        run_token_issue(self->store, &(Caller){.user = "ana", .preset = "removed"}, self->parent, 600);
    assert_refused(self, barred, SB_ERROR_FORBIDDEN);
    assert_refused(self, gone, SB_ERROR_FORBIDDEN);
}

static void test_cannot_be_altered(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_autofree char *token = run_token_issue(self->store, &ana, self->parent, 600);
    for (size_t i = 0; token[i]; i++) {
        g_autofree char *changed = g_strdup(token);
        g_autofree char *cut = g_strndup(token, i);
        changed[i] ^= 1;
        assert_refused(self, changed, SB_ERROR_UNAUTHORIZED);
        assert_refused(self, cut, SB_ERROR_UNAUTHORIZED);
    }
}

static void test_tickets_keep_to_purpose_and_binding(Fixture *self, G_GNUC_UNUSED gconstpointer data) {
    g_autofree char *ticket = signed_token_make(self->store, "one", "ana", "{}");
    g_autofree char *opened = signed_token_open(self->store, "one", "ana", ticket);
    g_assert_cmpstr(opened, ==, "{}");
    g_assert_null(signed_token_open(self->store, "other", "ana", ticket));
    g_assert_null(signed_token_open(self->store, "one", "an", ticket));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add("/run-token/parent", Fixture, NULL, set_up, test_works_until_its_parent_ends, tear_down);
    g_test_add("/run-token/user", Fixture, NULL, set_up, test_ends_with_its_user, tear_down);
    g_test_add("/run-token/expiry", Fixture, NULL, set_up, test_expires, tear_down);
    g_test_add("/run-token/allowlist", Fixture, NULL, set_up, test_keeps_to_the_allowlist, tear_down);
    g_test_add("/run-token/altered", Fixture, NULL, set_up, test_cannot_be_altered, tear_down);
    g_test_add("/signed/binding", Fixture, NULL, set_up, test_tickets_keep_to_purpose_and_binding, tear_down);
    return g_test_run();
}
