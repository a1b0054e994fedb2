/* Any value of an entry may be a secret, whatever it is called, and a backend may quote a part of one alone.
 * So every value is taken apart: as JSON, as a URL, as a connection string and as a command line. Names
 * decide only how short a value may be, and whether it is surely a credential. Paths and packages are left
 * readable, since an error is of little use without them. */
#include "config/secrets.h"

#include "base/json/writer.h"
#include "base/redact.h"
#include "base/text.h"

#include <string.h>

/* Masking "true" or "8080" wherever it stands would garble messages. */
#define MIN_CREDENTIAL 3
#define MIN_VALUE 6
#define MIN_WORD 8 /* of an argument or a part that is letters alone */
#define MIN_URL_SEGMENT 16
#define MAX_DEPTH 4 /* of values within values */
#define MAX_ARGUMENT_DEPTH 32
#define MAX_VALUE_BYTES 8192 /* looked at after a name, which keeps the time linear */

#define LETTERS G_CSET_A_2_Z G_CSET_a_2_z
#define NAME_CHARS LETTERS G_CSET_DIGITS "_-."

typedef struct {
    GHashTable *found;
    bool credentials_only;
    int depth;
} Collector;

static bool names_a_secret(const char *name, size_t length) {
    g_autofree char *lower = g_ascii_strdown(name, (gssize)length);
    for (const char *const *word =
             NAMES("key", "token", "secret", "pass", "pwd", "auth", "cred", "cookie", "signature");
         *word; word++)
        if (strstr(lower, *word))
            return true;
    return false;
}

static bool consists_of(const char *text, const char *chars) {
    return !text[strspn(text, chars)];
}

static bool mixes_letters_and_digits(const char *text) {
    return strpbrk(text, LETTERS) && strpbrk(text, G_CSET_DIGITS);
}

/* A key in Base64 may begin with a slash too, but not with a folder that exists. */
static bool is_path(const char *text) {
    if (strpbrk(text, "=:;\n"))
        return false;
    if (*text == '/') {
        g_autofree char *top = g_strndup(text, 1 + strcspn(text + 1, "/"));
        if (g_file_test(top, G_FILE_TEST_IS_DIR))
            return true;
    }
    const char *dot = strrchr(text, '.');
    return g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../") || g_str_has_prefix(text, "~/") ||
           (dot &&
            list_has((char **)NAMES(".js", ".mjs", ".cjs", ".ts", ".py", ".sh", ".jar", ".json"), dot));
}

static bool is_package(const char *text) {
    return consists_of(text, G_CSET_a_2_z G_CSET_DIGITS "_-./@") && *text != '-' &&
           (*text == '@' || strstr(text, "mcp") || strstr(text, "server"));
}

static void keep(Collector *self, const char *text) {
    g_hash_table_add(self->found, g_strdup(text));
    /* A backend decodes what came to it in a URL. */
    char *decoded = g_uri_unescape_string(text, NULL);
    if (decoded && strlen(decoded) >= MIN_CREDENTIAL && g_utf8_validate(decoded, -1, NULL))
        g_hash_table_add(self->found, g_steal_pointer(&decoded));
    g_free(decoded);
}

/* Within a longer text, as after a user's name, the Base64 of a value depends on where it starts. */
static void keep_base64(Collector *self, const char *text) {
    size_t size = strlen(text);
    g_hash_table_add(self->found, g_base64_encode((const guchar *)text, size));
    for (size_t skipped = 0; skipped < 3; skipped++) {
        char *core = g_base64_encode((const guchar *)text + skipped, (size - skipped) / 3 * 3);
        g_hash_table_add(self->found, g_strdelimit(g_strdelimit(g_strdup(core), "+", '-'), "/", '_'));
        g_hash_table_add(self->found, core);
    }
}

static void add_credential(Collector *self, const char *text) {
    if (!text || strlen(text) < MIN_CREDENTIAL ||
        list_has((char **)NAMES("true", "false", "yes", "off", "none", "null", "Bearer", "Basic"), text))
        return;
    keep(self, text);
    if (strlen(text) >= MIN_VALUE)
        keep_base64(self, text);
}

static void add_possible(Collector *self, const char *text, size_t min_length) {
    if (!self->credentials_only && strlen(text) >= min_length)
        keep(self, text);
}

/* Something that only its form speaks for. */
static void add_unnamed(Collector *self, const char *text) {
    bool is_version_or_address = consists_of(text, G_CSET_DIGITS ".-") && strpbrk(text, ".-");
    if (!is_path(text) && !is_package(text) && !is_version_or_address)
        add_possible(self, text, mixes_letters_and_digits(text) ? MIN_VALUE : MIN_WORD);
}

static void add_parts(Collector *self, const char *text);

/* The password of "scheme://user:password@host", "user:password@tcp(host)" or "user/password@host". No URL
 * parser will do: these have several hosts, no scheme, or an unescaped '@' or '/' in the password. */
static void add_logins(Collector *self, const char *text) {
    const char *scheme_end = strstr(text, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : text;
    size_t reach = MIN(strcspn(start, " \n"), MAX_VALUE_BYTES);
    for (const char *at = start; (at = memchr(at, '@', start + reach - at)); at++) {
        g_autofree char *login = g_strndup(start, at - start);
        const char *colon = strchr(login, ':');
        const char *slash = strrchr(login, '/');
        if (colon && !slash) {
            g_autofree char *decoded = g_uri_unescape_string(login, NULL);
            add_credential(self, decoded ? decoded : login); /* whole, as Basic sends it */
        }
        add_credential(self, colon ? colon + 1 : scheme_end && !slash ? login : NULL);
        if (!scheme_end && slash && *login != '@')
            add_credential(self, slash + 1);
    }
}

/* Webhooks and hosted servers carry their key in the path or the query, under any name. */
static void add_url_parts(Collector *self, const char *text) {
    const char *scheme_end = strstr(text, "://");
    const char *rest = scheme_end ? strpbrk(scheme_end + strlen("://"), "/?") : NULL;
    if (!rest)
        return;
    g_autofree char *path = g_strndup(rest, strcspn(rest, "? \n"));
    g_auto(GStrv) segments = g_strsplit(path, "/", -1);
    for (size_t i = 0; segments[i]; i++)
        add_possible(self, segments[i], MIN_URL_SEGMENT);
    g_auto(GStrv) pairs = g_strsplit(rest[strlen(path)] == '?' ? rest + strlen(path) + 1 : "", "&", -1);
    for (size_t i = 0; pairs[i]; i++)
        add_possible(self, strchr(pairs[i], '=') ? strchr(pairs[i], '=') + 1 : pairs[i], MIN_VALUE);
}

/* The credential alone in "Bearer ...", and the login inside "Basic ...". */
static void add_authorization(Collector *self, const char *value) {
    const char *space = strchr(value, ' ');
    if (!space || strchr(space + 1, ' ') || strspn(value, LETTERS) != (size_t)(space - value))
        return;
    add_credential(self, space + 1);
    gsize size = 0;
    g_autofree guchar *bytes = g_str_has_prefix(value, "Basic ") ? g_base64_decode(space + 1, &size) : NULL;
    g_autofree char *login = g_strndup((char *)bytes, size);
    if (login && g_utf8_validate(login, -1, NULL) && strchr(login, ':'))
        add_credential(self, strchr(login, ':') + 1);
}

static void add_member(Collector *self, const char *value, bool named) {
    if (named && !is_path(value)) {
        add_credential(self, value);
        add_authorization(self, value);
    } else {
        add_unnamed(self, value);
    }
}

/* `value` runs on to the end of the text. Formats disagree on what ends it, so each reading is taken. */
static void add_setting(Collector *self, const char *value, bool named) {
    g_autofree char *rest = g_strndup(value, strnlen(value, MAX_VALUE_BYTES));
    const char *closing = *rest == '{' ? "}" : *rest == '\'' ? "'" : *rest == '"' ? "\"" : NULL;
    const char *start = rest + (closing != NULL);
    for (const char *const *ends = closing ? NAMES(closing) : NAMES(" ,;&\n\"'", " \n", ";\n", "&\n"); *ends;
         ends++) {
        g_autofree char *reading = g_strndup(start, strcspn(start, *ends));
        add_member(self, reading, named);
        if (!named)
            return;
    }
}

/* Each "name=value" and "name:value", wherever it stands. Prose has colons too, but with a space after. */
static void add_settings(Collector *self, const char *text) {
    for (const char *sign = text; (sign = strpbrk(sign, "=:")); sign++) {
        const char *end = sign;
        while (end > text && strchr(" \"'", end[-1]))
            end--;
        const char *name = end;
        while (name > text && strchr(NAME_CHARS, name[-1]))
            name--;
        bool named = names_a_secret(name, end - name);
        bool is_url = g_str_has_prefix(sign, "://");
        if (name < end && !is_url && (named || *sign == '=' || sign[1] != ' '))
            add_setting(self, sign + 1 + strspn(sign + 1, " "), named);
    }
}

/* Generated keys have a long run of letters and digits, which names and versions lack. */
static bool looks_generated(const char *word) {
    for (const char *run = word; *run;) {
        size_t size = strspn(run, LETTERS G_CSET_DIGITS);
        int changes = 0;
        for (size_t i = 1; i < size; i++)
            changes += g_ascii_isdigit(run[i]) != g_ascii_isdigit(run[i - 1]);
        if (size >= MIN_WORD && changes >= 2)
            return true;
        run += MAX(size, 1);
    }
    return false;
}

static void add_generated_words(Collector *self, const char *text) {
    for (const char *p = text; *p;) {
        size_t size = strspn(p, LETTERS G_CSET_DIGITS "_-");
        g_autofree char *word = g_strndup(p, size);
        if (looks_generated(word))
            add_credential(self, word);
        p += MAX(size, 1);
    }
}

static void add_json(Collector *self, Span value, bool named) {
    g_autofree char *text = named && span_type(value) == SPAN_NUMBER ? span_dup(value) : span_string(value);
    if (text) {
        add_member(self, text, named);
        add_parts(self, text);
    }
    for (SpanIter it = span_iter(value); span_next(&it);)
        add_json(self, it.value, it.key.data ? names_a_secret(it.key.data, it.key.size) : named);
}

static bool follows_secret_option(char *const *words, size_t i) {
    const char *option = i ? words[i - 1] : "";
    return *option == '-' && !strchr(option, '=') && *words[i] != '-' &&
           names_a_secret(option, strlen(option));
}

/* Of a script or a sentence, only the words that are given away by their place. */
static void add_words(Collector *self, const char *text) {
    g_auto(GStrv) words = NULL;
    if (!strchr(text, ' ') || !g_shell_parse_argv(text, NULL, &words, NULL))
        return;
    for (size_t i = 0; words[i]; i++) {
        if (follows_secret_option(words, i) || (i && g_str_equal(words[i - 1], "Bearer")))
            add_member(self, words[i], true);
        add_parts(self, words[i]);
    }
}

static void add_parts(Collector *self, const char *text) {
    if (self->depth == MAX_DEPTH || is_path(text) || is_package(text))
        return;
    self->depth++;
    Span json;
    const char *bracket = strpbrk(text, "{[");
    if (bracket && span_parse(bracket, strlen(bracket), &json, NULL))
        add_json(self, json, false);
    else
        bracket = NULL;
    if (bracket != text) {
        add_logins(self, text);
        add_url_parts(self, text);
        add_settings(self, text);
        add_generated_words(self, text);
        add_words(self, text);
    }
    self->depth--;
}

/* A variable's "NAME=value" or a header's "Name: value". These are where secrets are meant to go. */
static void add_pair(Collector *self, const char *pair) {
    size_t name = strcspn(pair, "=:");
    if (!pair[name] || g_str_has_prefix(pair, "PATH=") || g_str_has_prefix(pair, "HOME="))
        return;
    const char *value = pair + name + 1 + strspn(pair + name + 1, " ");
    bool named = names_a_secret(pair, name);
    add_possible(self, value, MIN_VALUE);
    add_member(self, value, named);
    if (pair[name] == ':')
        add_authorization(self, value);
    add_parts(self, value);
    g_auto(GStrv) lines = g_strsplit(value, "\n", -1);
    for (size_t i = 0; lines[i]; i++)
        if (strlen(g_strstrip(lines[i])) >= MIN_URL_SEGMENT)
            add_member(self, lines[i], named);
}

static void add_arguments(Collector *self, char *const *argv) {
    for (size_t i = 0; argv && argv[i]; i++) {
        const char *arg = argv[i];
        /* A URL stays readable but for its parts, and the program but for a "KEY=value" put before it. */
        if (i && *arg != '-' && (follows_secret_option(argv, i) || !strstr(arg, "://")))
            add_member(self, arg, follows_secret_option(argv, i));
        else if (*arg == '-' && g_ascii_isalpha(arg[1]))
            add_unnamed(self, arg + 2); /* as in mysql's -pPASSWORD */
        add_parts(self, arg);
    }
}

static GStrv collect(const ServerSpec *spec, const GPtrArray *expanded, bool credentials_only) {
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Collector self = {found, credentials_only, 0};
    for (guint i = 0; expanded && i < expanded->len; i++)
        add_possible(&self, expanded->pdata[i], MIN_VALUE);
    for (size_t i = 0; spec->env && spec->env[i]; i++)
        add_pair(&self, spec->env[i]);
    for (size_t i = 0; spec->headers && spec->headers[i]; i++)
        add_pair(&self, spec->headers[i]);
    if (spec->url)
        add_parts(&self, spec->url);
    add_credential(&self, spec->oauth.client_secret);
    add_arguments(&self, spec->argv);
    /* A command inherits these, and quotes them when the proxy turns it away. */
    for (const char *const *name =
             NAMES("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY");
         *name; name++)
        if (g_getenv(*name))
            add_logins(&self, g_getenv(*name));
    GStrv secrets = (GStrv)g_hash_table_get_keys_as_array(found, NULL);
    g_hash_table_steal_all(found);
    return secrets;
}

GStrv secrets_collect(const ServerSpec *spec, const GPtrArray *expanded) {
    return collect(spec, expanded, false);
}

char *secrets_mask(const ServerSpec *spec, const char *text) {
    return redact(text, spec->secrets);
}

/* A key may be data, as in a map from each address to its error. One that is a plain word is the protocol's.
 */
static void write_masked_key(GString *out, Span key, char *const *credentials) {
    g_autofree char *text = span_string(key);
    g_autofree char *masked = consists_of(text, LETTERS "_") ? NULL : redact(text, credentials);
    if (masked && !g_str_equal(masked, text))
        write_string(out, NULL, masked);
    else
        write_span(out, NULL, key);
    g_string_append_c(out, ':');
}

static void write_masked(GString *out, Span value, char *const *credentials) {
    g_autofree char *text = span_string(value);
    g_autofree char *masked = redact(text, credentials);
    if (g_strcmp0(text, masked) != 0) {
        write_string(out, NULL, masked);
        return;
    }
    if (span_type(value) < SPAN_ARRAY) {
        write_span(out, NULL, value);
        return;
    }
    SpanIter it = span_iter(value);
    (it.in_object ? write_object : write_array)(out, NULL);
    while (span_next(&it)) {
        if (it.in_object)
            write_masked_key(out, it.key, credentials);
        /* A password may well be "text" or "image", and a block without its type cannot be read. */
        write_masked(out, it.value, span_is_string(it.key, "type") ? (char **)NAMES(NULL) : credentials);
    }
    (it.in_object ? write_object_end : write_array_end)(out);
}

char *secrets_mask_in_json(Span json, char *const *values) {
    GString *out = g_string_sized_new(json.size);
    write_masked(out, json, values);
    return g_string_free(out, FALSE);
}

char *secrets_mask_credentials(const ServerSpec *spec, Span json) {
    g_auto(GStrv) credentials = collect(spec, NULL, true);
    return secrets_mask_in_json(json, credentials);
}

/* Stricter than names_a_secret: an issue's `key` or `author` is what a reader of the record is looking for.
 */
static bool is_secret_argument(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_strdelimit(lower, "-. ", '_');
    for (const char *const *word =
             NAMES("secret", "password", "passwd", "passphrase", "credential", "cookie", "authorization",
                   "apikey", "api_key", "privatekey", "private_key", "accesskey", "access_key");
         *word; word++)
        if (strstr(lower, *word))
            return true;
    return g_str_has_suffix(lower, "token") ||
           list_has((char **)NAMES("pass", "pwd", "pin", "otp", "auth"), lower);
}

/* Such as the password in a connection string, or after an option in a command. */
static char *mask_within(const char *text, char *const *credentials) {
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Collector collector = {found, true, 0};
    add_parts(&collector, text);
    for (; credentials && *credentials; credentials++)
        g_hash_table_add(found, g_strdup(*credentials));
    g_autofree char **values = (char **)g_hash_table_get_keys_as_array(found, NULL);
    return redact(text, values);
}

static void write_argument(GString *out, const char *name, Span value, char *const *credentials, int depth) {
    g_autofree char *text = span_string(value);
    if ((name && is_secret_argument(name)) || depth > MAX_ARGUMENT_DEPTH) {
        write_string(out, name, "***");
    } else if (text) {
        g_autofree char *masked = mask_within(text, credentials);
        write_string(out, name, masked);
    } else if (span_type(value) < SPAN_ARRAY) {
        write_span(out, name, value);
    } else {
        SpanIter it = span_iter(value);
        (it.in_object ? write_object : write_array)(out, name);
        while (span_next(&it)) {
            g_autofree char *key = span_string(it.key);
            write_argument(out, key, it.value, credentials, depth + 1);
        }
        (it.in_object ? write_object_end : write_array_end)(out);
    }
}

char *secrets_mask_arguments(const ServerSpec *spec, Span json) {
    g_auto(GStrv) credentials = spec ? collect(spec, NULL, true) : NULL;
    GString *out = g_string_sized_new(json.size);
    write_argument(out, NULL, json, credentials, 0);
    return g_string_free(out, FALSE);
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
