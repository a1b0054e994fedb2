/* `switchboard mcp login` and `mcp logout`. */
#include "cli/command.h"

#include "backend/sign_in.h"
#include "base/log.h"
#include "cli/login_browser.h"
#include "ingest/lister.h"

#include <stdio.h>

typedef struct {
    char *user, *channel;
    Caller caller;
    Service *service;
    ServerSpec *spec;
} Login;

static void login_clear(Login *self) {
    g_clear_pointer(&self->spec, spec_unref);
    g_clear_pointer(&self->service, service_free);
    g_free(self->user);
    g_free(self->channel);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Login, login_clear)

static bool login_open(Login *self, Invocation *invocation, GError **error) {
    const GOptionEntry entries[] = {
        {"user", 0, 0, G_OPTION_ARG_STRING, &self->user, "For this user, instead of for callers with no user",
         "U"},
        {"channel", 0, 0, G_OPTION_ARG_STRING, &self->channel, "The server is this channel's", "C"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, entries, 1, 1, error))
        return false;
    if (self->user && text_is_blank(self->user))
        return fail(error, SB_ERROR_USAGE, "--user is empty");
    self->caller = (Caller){self->user, self->channel, .manages = true};
    ServiceOptions options = invocation_service_options(invocation);
    options.only = &self->caller;
    self->service = service_open(&options, error);
    if (!self->service)
        return false;
    g_autoptr(Scope) scope = service_scope(self->service, &self->caller);
    g_autofree char *id = spec_id_for(invocation->args[0]);
    const Server *server = scope_server(scope, id);
    if (!server)
        return fail(error, SB_ERROR_NOT_FOUND,
                    "there is no server '%s'; one that is a user's or a channel's needs --user or --channel",
                    id);
    self->spec = spec_ref(server->spec);
    return true;
}

static bool finish(const OAuthReturn *answer, void *data, GError **error) {
    const Login *self = data;
    return sign_in_complete(self->service->backends, self->spec, self->user, answer, error);
}

static bool sign_in(Login *self, GError **error) {
    g_autoptr(LoginBrowser) browser = login_browser_listen(&self->spec->oauth, error);
    g_autofree char *url = browser ? sign_in_begin(self->service->backends, self->spec, self->user,
                                                   login_browser_return_url(browser), error)
                                   : NULL;
    if (!url)
        return false;
    printf(
        "To sign in to %s, open:\n\n  %s\n\nIf the browser is on another machine, paste here the address at "
        "which it ends up.\n",
        self->spec->id, url);
    fflush(stdout);
    if (!login_browser_open(url))
        log_debug("no browser could be started");
    return login_browser_wait(browser, deadline_in(OAUTH_ATTEMPT_SECONDS), finish, self, error);
}

/* A router lists a backend for a user only once that user calls it, so searches need this first listing. */
static bool store_listing(const Login *self, GError **error) {
    g_auto(ToolList) listed = {0};
    if (!backends_list_tools(self->service->backends, self->spec, self->user, NULL, &listed, error))
        return false;
    BackendKey key = grant_key(self->spec, self->user);
    g_autoptr(StoredListing) listing = stored_listing_from(&listed);
    StoredStatus status = {"ready", NULL, NULL, listing->listed_at, NULL};
    return listing_put(self->service->store, &key, listing, error) &&
           listing_status_put(self->service->store, &key, &status, error);
}

static bool login(Invocation *invocation, GError **error) {
    g_auto(Login) self = {0};
    if (!login_open(&self, invocation, error))
        return false;
    if (!sign_in(&self, error)) {
        g_prefix_error(error, "cannot sign in to %s: ", self.spec->id);
        return false;
    }
    printf("Signed in to %s%s.\n", self.spec->id, self.spec->shared ? ", for all who may use it" : "");
    g_autoptr(GError) cause = NULL;
    if (!store_listing(&self, &cause))
        log_warn("its tools could not be listed: %s", cause->message);
    return true;
}

static bool logout(Invocation *invocation, GError **error) {
    g_auto(Login) self = {0};
    bool was_signed_in = false;
    if (!login_open(&self, invocation, error) ||
        !sign_out(self.service->backends, self.spec, self.user, &was_signed_in, error))
        return false;
    printf(was_signed_in ? "Signed out of %s.\n" : "There was no sign-in to %s.\n", self.spec->id);
    return true;
}

const Command login_commands[] = {
    {"mcp login", "NAME", "Sign in to a remote server with OAuth", login, false},
    {"mcp logout", "NAME", "Forget the sign-in to a remote server", logout, false},
    {0},
};
