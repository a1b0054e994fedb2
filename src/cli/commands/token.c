/* `switchboard token create|list|revoke` and `switchboard user remove` */
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "store/tables/tokens.h"
#include "store/tables/users.h"

#include <stdio.h>
#include <string.h>

#define MAX_NAME_CHARS 200
#define MAX_LIFE_SECONDS (100 * 365 * 86400.0)

static bool check_name(const char *name, GError **error) {
    g_autofree char *printable = text_printable(name);
    g_autofree char *plain = text_flatten(printable, MAX_NAME_CHARS);
    return (*name && g_str_equal(plain, name)) ||
           fail(error, SB_ERROR_USAGE, "a name is 1 to %d characters on one line, with no blanks at its ends",
                MAX_NAME_CHARS);
}

static bool read_expiry(const char *text, gint64 *expires_at, GError **error) {
    static const char units[] = "smhd";
    static const double unit_seconds[] = {1, 60, 3600, 86400};
    char *unit = NULL;
    double count = g_ascii_strtod(text, &unit);
    const char *place = strlen(unit) == 1 ? strchr(units, *unit) : NULL;
    double seconds = place ? count * unit_seconds[place - units] : 0;
    if (!(seconds > 0 && seconds <= MAX_LIFE_SECONDS))
        return fail(error, SB_ERROR_USAGE, "--expires takes a duration such as 90s, 30m, 12h or 90d");
    *expires_at = g_get_real_time() + (gint64)(seconds * G_USEC_PER_SEC);
    return true;
}

/* NULL for 0. */
static char *format_time(gint64 micros) {
    g_autoptr(GDateTime) time = micros ? g_date_time_new_from_unix_utc(micros / G_USEC_PER_SEC) : NULL;
    return time ? g_date_time_format_iso8601(time) : NULL;
}

static void write_time(GString *out, const char *key, gint64 micros) {
    g_autofree char *text = format_time(micros);
    write_string(out, key, text);
}

static bool run_create(Invocation *invocation, GError **error) {
    g_autofree char *user = NULL;
    g_autofree char *service = NULL;
    g_autofree char *expires = NULL;
    const GOptionEntry options[] = {
        {"user", 0, 0, G_OPTION_ARG_STRING, &user, "For this user", "USER"},
        {"service", 0, 0, G_OPTION_ARG_STRING, &service, "For a service, which may route for any user",
         "NAME"},
        {"expires", 0, 0, G_OPTION_ARG_STRING, &expires,
         "How long it works, such as 12h or 90d (default: until revoked)", "DURATION"},
        G_OPTION_ENTRY_NULL,
    };
    if (!invocation_parse(invocation, options, 0, 0, error))
        return false;
    if (!user == !service)
        return fail(error, SB_ERROR_USAGE, "give either --user or --service");
    const char *name = user ? user : service;
    gint64 expires_at = 0;
    if (!check_name(name, error) || (expires && !read_expiry(expires, &expires_at, error)))
        return false;
    g_autoptr(Store) store = invocation_store(invocation, error);
    g_autofree char *id = NULL;
    g_autofree char *secret =
        store ? token_create(store, user ? HOLDER_USER : HOLDER_SERVICE, name, expires_at, &id, error) : NULL;
    if (!secret)
        return false;
    g_autoptr(GString) json = g_string_new("{");
    write_string(json, "token", secret);
    write_string(json, "id", id);
    write_time(json, "expires_at", expires_at);
    write_object_end(json);
    return puts(invocation->json ? json->str : secret) >= 0;
}

static const char *kind_of(const StoredToken *token) {
    return token->kind == HOLDER_USER ? "user" : "service";
}

static const char *state_of(const StoredToken *token) {
    return token->revoked_at                                ? "revoked"
           : stored_token_is_live(token, g_get_real_time()) ? "active"
                                                            : "expired";
}

static void print_json(const GPtrArray *tokens) {
    g_autoptr(GString) out = g_string_new("[");
    for (guint i = 0; i < tokens->len; i++) {
        const StoredToken *token = tokens->pdata[i];
        write_object(out, NULL);
        write_string(out, "id", token->id);
        write_string(out, "kind", kind_of(token));
        write_string(out, "name", token->name);
        write_string(out, "state", state_of(token));
        write_time(out, "created_at", token->created_at);
        write_time(out, "expires_at", token->expires_at);
        write_time(out, "revoked_at", token->revoked_at);
        write_object_end(out);
    }
    write_array_end(out);
    puts(out->str);
}

#define ROW "%-16s  %-7s  %-7s  %-20s  %-20s  %s\n"

static void print_table(const GPtrArray *tokens) {
    printf(ROW, "ID", "KIND", "STATE", "CREATED", "EXPIRES", "NAME");
    for (guint i = 0; i < tokens->len; i++) {
        const StoredToken *token = tokens->pdata[i];
        g_autofree char *created = format_time(token->created_at);
        g_autofree char *expires = format_time(token->expires_at);
        printf(ROW, token->id, kind_of(token), state_of(token), created ? created : "",
               expires ? expires : "never", token->name);
    }
}

static bool run_list(Invocation *invocation, GError **error) {
    g_autoptr(Store) store =
        invocation_parse(invocation, NULL, 0, 0, error) ? invocation_store(invocation, error) : NULL;
    g_autoptr(GPtrArray) tokens = store ? tokens_list(store, error) : NULL;
    if (tokens)
        (invocation->json ? print_json : print_table)(tokens);
    return tokens;
}

/* Someone who has found a leaked token knows the token, not its id. */
static char *id_of(const char *given) {
    if (!g_str_has_prefix(given, TOKEN_PREFIX))
        return g_strdup(given);
    const char *id = given + strlen(TOKEN_PREFIX);
    return g_strndup(id, strcspn(id, "_"));
}

static bool run_revoke(Invocation *invocation, GError **error) {
    g_autoptr(Store) store =
        invocation_parse(invocation, NULL, 1, 1, error) ? invocation_store(invocation, error) : NULL;
    g_autofree char *id = store ? id_of(invocation->args[0]) : NULL;
    if (!id || !token_revoke(store, id, error))
        return false;
    log_info("revoked the token %s, and the run tokens that were issued to it", id);
    return true;
}

static bool run_remove_user(Invocation *invocation, GError **error) {
    if (!invocation_parse(invocation, NULL, 1, 1, error))
        return false;
    const char *user = invocation->args[0];
    g_autoptr(Store) store = check_name(user, error) ? invocation_store(invocation, error) : NULL;
    gint64 rows = 0;
    if (!store || !user_remove(store, user, &rows, error))
        return false;
    if (!rows)
        return fail(error, SB_ERROR_NOT_FOUND,
                    "the store holds nothing of the user '%s'; any run tokens or single sign-on tokens of "
                    "theirs have ended",
                    user);
    log_info("removed '%s': %" G_GINT64_FORMAT
             " rows. A section under \"users\" in the config file is yours to delete",
             user, rows);
    return true;
}

const Command token_commands[] = {
    {"token create", "--user USER | --service NAME", "Make a Bearer token, and print it this once",
     run_create, true},
    {"token list", "", "List the tokens, without their secrets", run_list, true},
    {"token revoke", "ID|TOKEN", "Stop a token from working, at once", run_revoke, false},
    {"user remove", "USER", "Delete a user's tokens, sign-ins, servers and records", run_remove_user, false},
    {0},
};
