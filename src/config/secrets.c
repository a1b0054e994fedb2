#include "config/secrets.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

/* Masking "true" or "8080" wherever it stands would garble messages, so short values count only where
 * their name or place says that they are secret. */
#define MIN_NAMED 3
#define MIN_VALUE 6
#define MIN_UNNAMED 16

static bool names_a_secret(const char *name, size_t length) {
    g_autofree char *lower = g_ascii_strdown(name, (gssize)length);
    for (const char *const *word = NAMES("key", "token", "secret", "pass", "pwd", "auth", "cred"); *word;
         word++)
        if (strstr(lower, *word))
            return true;
    return false;
}

static void add(GPtrArray *secrets, const char *value, size_t min_length) {
    if (value && strlen(value) >= min_length)
        g_ptr_array_add(secrets, g_strdup(value));
}

static bool looks_random(const char *text) {
    return strlen(text) >= MIN_UNNAMED && !strpbrk(text, "/ @") && strpbrk(text, "0123456789");
}

static void add_url_parts(GPtrArray *secrets, const char *url) {
    g_autoptr(GUri) uri =
        g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_PARSE_RELAXED, NULL);
    if (!uri || !g_uri_get_host(uri))
        return;
    const char *password = g_uri_get_password(uri);
    g_autofree char *decoded = g_uri_unescape_string(password, NULL);
    add(secrets, password ? password : g_uri_get_user(uri), MIN_NAMED);
    add(secrets, decoded, MIN_NAMED);
    if (decoded) {
        g_autofree char *login = g_strconcat(g_uri_get_user(uri), ":", decoded, NULL);
        g_ptr_array_add(secrets, g_base64_encode((const guchar *)login, strlen(login))); /* as it is sent */
    }
    g_auto(GStrv) segments = g_strsplit(g_uri_get_path(uri), "/", -1);
    for (size_t i = 0; segments[i]; i++)
        add(secrets, segments[i], MIN_UNNAMED);
    g_auto(GStrv) pairs = g_strsplit(g_uri_get_query(uri) ? g_uri_get_query(uri) : "", "&", -1);
    for (size_t i = 0; pairs[i]; i++)
        add(secrets, strchr(pairs[i], '=') ? strchr(pairs[i], '=') + 1 : pairs[i], MIN_VALUE);
}

/* "NAME=value" or "Name: value". Also the credential alone in "Bearer ...", and each line of a key. */
static void add_pair(GPtrArray *secrets, const char *pair) {
    size_t name = strcspn(pair, "=:");
    if (!pair[name] || g_str_has_prefix(pair, "PATH=") || g_str_has_prefix(pair, "HOME="))
        return;
    const char *value = pair + name + 1 + strspn(pair + name + 1, " ");
    add(secrets, value, names_a_secret(pair, name) ? MIN_NAMED : MIN_VALUE);
    add(secrets, strrchr(value, ' ') ? strrchr(value, ' ') + 1 : NULL, MIN_VALUE);
    add_url_parts(secrets, value);
    g_auto(GStrv) lines = g_strsplit(value, "\n", -1);
    for (size_t i = 0; lines[i]; i++)
        add(secrets, lines[i], MIN_UNNAMED);
}

static void add_arguments(GPtrArray *secrets, char *const *argv) {
    for (size_t i = 1; argv && argv[i]; i++) {
        const char *arg = argv[i];
        size_t name = strcspn(arg, "=:");
        add_url_parts(secrets, arg[name] == '=' ? arg + name + 1 : arg);
        if (arg[name] && names_a_secret(arg, name))
            add_pair(secrets, arg);
        else if (looks_random(arg) ||
                 (*argv[i - 1] == '-' && names_a_secret(argv[i - 1], strlen(argv[i - 1]))))
            add(secrets, arg, MIN_NAMED);
    }
}

/* A backend may quote a secret as it would stand in a URL or in JSON, or decode one that came in a URL. */
static void add_spellings(GPtrArray *secrets, const char *secret) {
    g_autoptr(GString) quoted = g_string_new(NULL);
    write_string(quoted, NULL, secret);
    g_autofree char *in_json = g_strndup(quoted->str + 1, quoted->len - 2);
    g_string_replace(g_string_assign(quoted, in_json), "/", "\\/", 0);
    g_autofree char *in_url = g_uri_escape_string(secret, NULL, FALSE);
    g_autofree char *decoded = g_uri_unescape_string(secret, NULL);
    const char *spellings[] = {in_json, quoted->str, in_url, decoded};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (g_strcmp0(spellings[i], secret) != 0)
            add(secrets, spellings[i], MIN_NAMED);
}

static int longest_first(const void *a, const void *b) {
    size_t first = strlen(*(char *const *)a);
    size_t second = strlen(*(char *const *)b);
    return (first < second) - (first > second);
}

GStrv secrets_collect(const ServerSpec *spec, const GPtrArray *expanded) {
    GPtrArray *secrets = g_ptr_array_new();
    for (guint i = 0; i < expanded->len; i++)
        add(secrets, expanded->pdata[i], MIN_VALUE);
    for (size_t i = 0; spec->env && spec->env[i]; i++)
        add_pair(secrets, spec->env[i]);
    for (size_t i = 0; spec->headers && spec->headers[i]; i++)
        add_pair(secrets, spec->headers[i]);
    if (spec->url)
        add_url_parts(secrets, spec->url);
    add(secrets, spec->oauth.client_secret, MIN_NAMED);
    add_arguments(secrets, spec->argv);
    for (guint i = 0, given = secrets->len; i < given; i++)
        add_spellings(secrets, secrets->pdata[i]);
    g_ptr_array_sort(secrets, longest_first);
    return list_finish(secrets);
}

char *secrets_mask(const ServerSpec *spec, const char *text) {
    char *masked = g_strdup(text);
    for (size_t i = 0; masked && spec->secrets[i]; i++) {
        g_auto(GStrv) parts = g_strsplit(masked, spec->secrets[i], -1);
        g_free(masked);
        masked = g_strjoinv("***", parts);
    }
    return masked;
}

static char *url_origin(const char *url) {
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    if (!uri || !g_uri_get_host(uri))
        return g_strdup("(malformed URL)");
    return g_uri_join(G_URI_FLAGS_NONE, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri), g_uri_get_port(uri),
                      "", NULL, NULL);
}

char *secrets_safe_target(const ServerSpec *spec) {
    if (spec->url)
        return url_origin(spec->url);
    if (!spec->argv)
        return g_strdup("");
    g_autoptr(GString) target = g_string_new_len(spec->argv[0], (gssize)strcspn(spec->argv[0], " "));
    for (size_t i = 1; spec->argv[i]; i++) {
        const char *arg = spec->argv[i];
        if (*arg != '-' && !strpbrk(arg, ":= ") && (strstr(arg, "mcp") || strstr(arg, "server"))) {
            g_string_append_printf(target, " %s", arg);
            break;
        }
    }
    return secrets_mask(spec, target->str);
}

void secrets_mask_error(const ServerSpec *spec, GError *error) {
    if (!error)
        return;
    g_autofree char *plain = error->message;
    error->message = secrets_mask(spec, plain);
}
