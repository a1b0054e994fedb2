/* The parts of signing in that need no server. */
#include "backend/oauth/challenge.h"
#include "backend/oauth/flow.h"
#include "backend/oauth/requests.h"
#include "backend/sign_in_links.h"
#include "base/platform.h"
#include "support/scratch.h"

#include <string.h>

static void test_challenges(void) {
    static const char *const cases[][2] = {
        {"Bearer scope=\"a b\"", "a b"},
        {"bearer realm=\"x, scope=no\" , SCOPE = a", "a"},
        {"Bearer scope=\"a\\\"b\"", "a\"b"},
        {"Basic scope=no, Negotiate YQ==, Bearer scope=a", "a"},
        {"Bearer realm=x, DPoP scope=no", NULL},
        {"Bearer other_scope=no", NULL},
        {NULL, NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *scope = challenge_get(cases[i][0], "scope");
        g_assert_cmpstr(scope, ==, cases[i][1]);
    }
}

/* Addresses in digits, so nothing is resolved, and nothing is sent. */
static void test_where_a_backend_may_send_us(void) {
    static const struct {
        const char *backend, *url;
        bool guarded, allowed;
    } cases[] = {
        {"https://203.0.113.1/mcp", "https://203.0.113.2/token", true, true},
        {"https://203.0.113.1/mcp", "http://203.0.113.2/token", true, false},
        {"http://203.0.113.1/mcp", "http://203.0.113.1/token", true, false},
        {"https://203.0.113.1/mcp", "https://10.0.0.1/token", true, false},
        {"https://203.0.113.1/mcp", "https://[::ffff:127.0.0.1]/token", true, false},
        {"https://203.0.113.1/mcp", "https://2130706433/token", true, false},
        {"https://203.0.113.1/mcp", "https://127.0.0.1\\@203.0.113.1/", true, false},
        {"https://10.0.0.1/mcp", "https://10.0.0.2/token", false, true},
        {"http://10.0.0.1/mcp", "http://10.0.0.1/token", false, true},
        {"http://10.0.0.1/mcp", "http://127.0.0.1/token", false, false},
        {"http://localhost:1/mcp", "http://127.0.0.1:2/token", false, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ServerSpec spec = {.url = (char *)cases[i].backend};
        g_test_message("%s", cases[i].url);
        g_assert_cmpint(oauth_check_url(&spec, cases[i].guarded, cases[i].url, NULL), ==, cases[i].allowed);
    }
}

/* Both are refused before any request, so the backend need not exist. */
static void test_links_and_attempts_lapse(void) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autoptr(Store) store = store_open(&(StoreOptions){.state_dir = folder}, NULL);
    static const char text[] = "{\"mcpServers\":{\"lake\":{\"url\":\"http://127.0.0.1:1/\"}}}";
    g_autoptr(Config) config = config_parse(NULL, text, strlen(text), NULL);
    const ServerSpec *spec = config->servers->pdata[0];
    g_autoptr(Backends) backends = backends_new(store, config);
    backends_configure(backends, config, config->servers);
    backends_serve_at(backends, "http://127.0.0.1:2");

    Account account = {grant_key(spec, "zoë.b"), NULL};
    g_autofree char *ticket = ticket_new(&account);
    Grant lapsed = {.state = ticket, .issuer = "i", .due = time_from_now(-1)};
    g_assert_true(grant_save(store, &account, KIND_LINK, &lapsed, NULL));
    g_assert_true(grant_save(store, &account, KIND_ATTEMPT, &lapsed, NULL));
    g_autoptr(GError) error = NULL;
    g_assert_null(sign_in_start(backends, ticket, &error));
    g_assert_error(error, SB_ERROR, SB_ERROR_NOT_FOUND);
    g_clear_error(&error);
    g_autofree char *user = NULL;
    g_assert_null(sign_in_finish(backends, &(OAuthReturn){.state = ticket, .error = "no"}, &user, &error));
    g_assert_error(error, SB_ERROR, SB_ERROR_NOT_FOUND);
    g_assert_cmpstr(user, ==, account.key.user);

    g_autofree char *advice = backends_sign_in_advice(backends, spec, account.key.user);
    g_assert_nonnull(strstr(advice, SIGN_IN_START_PATH));
    g_assert_null(strstr(advice, ticket));
}

int main(int argc, char **argv) {
    platform_init();
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/challenges", test_challenges);
    g_test_add_func("/where-a-backend-may-send-us", test_where_a_backend_may_send_us);
    g_test_add_func("/links-and-attempts-lapse", test_links_and_attempts_lapse);
    return g_test_run();
}
