#include "backend/sign_in_links.h"

#include "backend/oauth/accounts.h"
#include "backend/pool.h"
#include "base/address.h"
#include "base/url.h"
#include "store/tables/tokens.h"

#include <string.h>

#define LINK_SECONDS 900
#define MIN_LINK_SECONDS 300 /* that a link has left when it is handed out again */
#define LOCK_SECONDS 1

void backends_serve_at(Backends *self, const char *url) {
    LOCK(&self->core.lock);
    g_free(self->listen_url);
    self->listen_url = g_strdup(url);
}

/* NULL unless we serve, at an address to which OAuth lets a browser return. */
static char *own_url(Backends *self, const char *path, const char *rest) {
    LOCK(&self->core.lock);
    const char *base = self->listen_url && self->public_url ? self->public_url : self->listen_url;
    g_autoptr(GUri) uri = url_parse(base);
    bool fit =
        uri && (g_str_equal(g_uri_get_scheme(uri), "https") || address_is_loopback(g_uri_get_host(uri)));
    return fit ? g_strconcat(base, path, rest, NULL) : NULL;
}

static char *fresh_ticket(Store *store, const Account *account) {
    g_autoptr(Grant) link = NULL;
    bool fresh = grant_load(store, account, KIND_LINK, &link, NULL) && link &&
                 link->due > time_from_now(MIN_LINK_SECONDS);
    return fresh ? g_steal_pointer(&link->state) : NULL;
}

static char *issue_ticket(Store *store, const Account *account) {
    g_autofree char *ticket = fresh_ticket(store, account);
    g_autoptr(StoreLock) lock =
        ticket ? NULL : grant_lock(store, &account->key, deadline_in(LOCK_SECONDS), NULL);
    if (!lock || (ticket = fresh_ticket(store, account)))
        return g_steal_pointer(&ticket);
    ticket = ticket_new(account);
    Grant link = {.state = ticket, .due = time_from_now(LINK_SECONDS)};
    return grant_save(store, account, KIND_LINK, &link, NULL) ? g_steal_pointer(&ticket) : NULL;
}

/* A sign-in that others use is the operator's to make. Until there are tokens, every caller is the operator.
 */
static bool may_sign_in(Store *store, const ServerSpec *spec, const char *user) {
    bool has_users = true;
    if (user)
        return !spec->shared || spec->tier == TIER_USER;
    return tokens_ever_created(store, &has_users, NULL) && !has_users;
}

static char *name_command(const ServerSpec *spec, const char *user) {
    GString *command = g_string_new(NULL);
    g_string_printf(command, "switchboard mcp login %s", spec->id);
    const char *const options[][2] = {{"--user", spec->shared && spec->tier != TIER_USER ? NULL : user},
                                      {"--channel", spec->tier == TIER_CHANNEL ? spec->owner : NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        const char *value = options[i][1];
        if (!value)
            continue;
        bool plain = !value[strspn(value, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "@._-")];
        g_autofree char *word = plain ? g_strdup(value) : g_shell_quote(value);
        g_string_append_printf(command, " %s %s", options[i][0], word);
    }
    return g_string_free(command, FALSE);
}

static bool is_serving(Backends *self) {
    LOCK(&self->core.lock);
    return self->listen_url;
}

char *backends_sign_in_advice(Backends *self, const ServerSpec *spec, const char *user) {
    backends_retry(self, spec, user);
    if (spec->oauth.off)
        return g_strdup("It wants credentials, and its configuration gives none that it accepts.");
    if (!oauth_applies(spec))
        return g_strdup("It refused the Authorization header in its configuration, which needs updating.");
    Account account = account_for_sign_in(self->core.sign_ins, spec, user);
    g_autofree char *start = own_url(self, SIGN_IN_START_PATH, NULL);
    g_autofree char *ticket =
        start && may_sign_in(self->store, spec, user) ? issue_ticket(self->store, &account) : NULL;
    if (ticket)
        return g_strdup_printf("Ask the user to sign in at %s%s (the link is theirs alone), then try again.",
                               start, ticket);
    g_autofree char *command = name_command(spec, user);
    return g_strdup_printf("Ask the %s to run `%s`%s.", is_serving(self) ? "operator" : "user", command,
                           is_serving(self) && !start ? ", or to set an HTTPS `public_url` for sign-in links"
                                                      : "");
}

ServerSpec *sign_in_subject(Backends *self, const char *ticket, char **user) {
    char definition[HASH_SIZE];
    g_autofree char *entry = NULL;
    if (!ticket_read(ticket, definition, user, &entry))
        return NULL;
    LOCK(&self->core.lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->declared);
    for (void *value; g_hash_table_iter_next(&iter, NULL, &value);) {
        const ServerSpec *spec = value;
        if (g_str_equal(spec->definition, definition) && !(spec->shared && *user) &&
            g_strcmp0(account_for_sign_in(self->core.sign_ins, spec, *user).entry, entry) == 0)
            return spec_ref(spec);
    }
    return NULL;
}

char *sign_in_start(Backends *self, const char *ticket, GError **error) {
    g_autofree char *user = NULL;
    g_autoptr(ServerSpec) spec = sign_in_subject(self, ticket, &user);
    g_autofree char *redirect_uri = own_url(self, SIGN_IN_RETURN_PATH, NULL);
    g_autoptr(Grant) link = NULL;
    if (spec) {
        Account account = account_for_sign_in(self->core.sign_ins, spec, user);
        if (!grant_load(self->store, &account, KIND_LINK, &link, error))
            return NULL;
    }
    if (link && redirect_uri && secret_equal(link->state, ticket) && !grant_is_due(link))
        return sign_in_begin(self, spec, user, redirect_uri, error);
    fail(error, SB_ERROR_NOT_FOUND, "this link has expired or has been used");
    return NULL;
}

char *sign_in_start_for_operator(Backends *self, const ServerSpec *spec, GError **error) {
    g_autofree char *redirect_uri = own_url(self, SIGN_IN_RETURN_PATH, NULL);
    if (redirect_uri)
        return sign_in_begin(self, spec, NULL, redirect_uri, error);
    g_autofree char *command = name_command(spec, NULL);
    fail(error, SB_ERROR_CONFLICT,
         "a browser cannot be sent back here; set an HTTPS `public_url`, or run `%s`", command);
    return NULL;
}

bool sign_in_was_finished_by(Backends *self, const OAuthReturn *answer) {
    g_autofree char *user = NULL;
    g_autoptr(ServerSpec) spec = sign_in_subject(self, answer->state, &user);
    if (!spec)
        return false;
    Account account = account_for_sign_in(self->core.sign_ins, spec, user);
    return oauth_was_finished_by(self->store, &account, answer);
}

ServerSpec *sign_in_finish(Backends *self, const OAuthReturn *answer, char **user, GError **error) {
    g_autoptr(ServerSpec) spec = sign_in_subject(self, answer->state, user);
    if (!spec) {
        fail(error, SB_ERROR_NOT_FOUND, "no such sign-in is under way");
        return NULL;
    }
    return sign_in_complete(self, spec, *user, answer, error) ? g_steal_pointer(&spec) : NULL;
}
