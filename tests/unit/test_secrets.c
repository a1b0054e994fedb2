#include "base/redact.h"
#include "base/text.h"
#include "config/secrets.h"
#include "config/spec_read.h"

#include <string.h>

/* Single quotes stand for double ones, and a backtick for a single quote. */
static ServerSpec *entry(const char *text) {
    g_autofree char *json = g_strdelimit(g_strdelimit(g_strdup(text), "'", '"'), "`", '\'');
    g_autoptr(GError) error = NULL;
    ServerSpec *spec = spec_parse("s", json, &(SpecOrigin){.literal = true}, &error);
    g_assert_no_error(error);
    return spec;
}

#define ARGS(list) "{'command':'x','args':[" list "]}"

/* Each holds the password "swordfish", which nothing in its own form gives away. */
static const struct {
    const char *path, *entry;
} places[] = {
    {"/secrets/place/several-hosts", ARGS("'mongodb://app:swordfish@h1:27017,h2:27017/x?replicaSet=rs0'")},
    {"/secrets/place/no-user", ARGS("'redis://:swordfish@cache:6379'")},
    {"/secrets/place/jdbc", ARGS("'jdbc:postgresql://db/x?user=app&password=swordfish&ssl=true'")},
    {"/secrets/place/oracle", ARGS("'jdbc:oracle:thin:scott/swordfish@db:1521:x'")},
    {"/secrets/place/libpq", ARGS("'host=db password=swordfish dbname=x'")},
    {"/secrets/place/libpq-quoted", ARGS("'host=db password = `swordfish` dbname=x'")},
    {"/secrets/place/odbc", ARGS("'Server=db;User Id=sa;Pwd={swordfish};Encrypt=yes'")},
    {"/secrets/place/go", ARGS("'--dsn=app:swordfish@tcp(db:3306)/x'")},
    {"/secrets/place/bare-argument", ARGS("'db','swordfish'")},
    {"/secrets/place/short-option", ARGS("'-pswordfish'")},
    {"/secrets/place/unknown-option", ARGS("'--pin=swordfish'")},
    {"/secrets/place/login", ARGS("'-u','app:swordfish'")},
    {"/secrets/place/header-option", ARGS("'--header=Authorization: Bearer swordfish'")},
    {"/secrets/place/json", ARGS("'--config={\\'db\\':[{\\'pin\\':\\'swordfish\\'}]}'")},
    {"/secrets/place/url-in-json", ARGS("'{\\'db\\':\\'mysql://a:swordfish@h\\'}'")},
    {"/secrets/place/script", ARGS("'-c','cd /srv && exec serve --token swordfish --quiet'")},
    {"/secrets/place/docker-variable", ARGS("'run','-e','PIN=swordfish','image'")},
    {"/secrets/place/before-program", "{'command':'KEY=swordfish some-server'}"},
    {"/secrets/place/json-variable",
     "{'command':'x','env':{'H':'{\\'Authorization\\':\\'Bearer swordfish\\'}'}}"},
    {"/secrets/place/cookie", "{'url':'https://h/','headers':{'Cookie':'a=1; sid=swordfish; b=2'}}"},
    {"/secrets/place/basic", "{'url':'https://h/','headers':{'Authorization':'Basic YXBwOnN3b3JkZmlzaA=='}}"},
    {"/secrets/place/other-scheme", "{'url':'https://h/','headers':{'X-Id':'Token swordfish'}}"},
};

static void test_place(gconstpointer data) {
    g_autoptr(ServerSpec) spec = entry(data);
    g_autofree char *masked = secrets_mask(spec, "refused <swordfish>");
    g_autofree char *target = secrets_safe_target(spec);
    g_assert_cmpstr(masked, ==, "refused <***>");
    g_assert_null(strstr(target, "swordfish"));
}

static void test_errors_stay_readable(void) {
    g_autoptr(ServerSpec) spec =
        entry("{'command':'npx','args':['-y','@scope/server-postgres@1.2.3','/tmp/notes','--read-only',"
              "'postgres://app:swordfish@db.example.com:5432/shop'],'env':{'AUTH_ENABLED':'true'}}");
    const char *said =
        "npx @scope/server-postgres@1.2.3: --read-only is true, /tmp/notes, db.example.com:5432";
    g_autofree char *masked = secrets_mask(spec, said);
    g_assert_cmpstr(masked, ==, said);
}

static void test_only_credentials(void) {
    g_autoptr(ServerSpec) spec = entry("{'command':'x','env':{'DATABASE':'customers','PASSWORD':'text'}}");
    g_autofree char *masked = secrets_mask_credentials(
        spec, span_of("{\"content\":[{\"type\":\"text\",\"text\":\"customers: t\\u0065xt\"}],\"n\":1.50}"));
    g_assert_cmpstr(masked, ==, "{\"content\":[{\"type\":\"text\",\"text\":\"customers: ***\"}],\"n\":1.50}");
    g_autofree char *keyed = secrets_mask_credentials(spec, span_of("{\"n\":1,\"u:text@db\":\"down\"}"));
    g_assert_cmpstr(keyed, ==, "{\"n\":1,\"u:***@db\":\"down\"}");
}

static void test_cut_and_overlapping(void) {
    g_autofree char *masked = redact("sk-live-01234567... and abcdef",
                                     (char **)NAMES("sk-live-0123456789abcdefgh", "abcd", "cdef"));
    g_assert_cmpstr(masked, ==, "***... and ***");
}

static void test_base64_at_any_offset(void) {
    g_autoptr(ServerSpec) spec = entry("{'command':'x','env':{'TOKEN':'correct-horse-battery'}}");
    for (const char *const *text =
             NAMES("a:correct-horse-battery!", "ab:correct-horse-battery!", "abc:correct-horse-battery!");
         *text; text++) {
        g_autofree char *encoded = g_base64_encode((const guchar *)*text, strlen(*text));
        g_autofree char *masked = secrets_mask(spec, encoded);
        g_assert_cmpuint(strlen(masked), <=, strlen(encoded) - 20);
    }
}

enum { AS_URL, AS_JSON, AS_HTML, ESCAPINGS };

/* Escapes the characters that it must, and any others at random, as libraries do. */
static char *escape(const char *text, int escaping, GRand *chance) {
    GString *out = g_string_new(NULL);
    for (const char *p = text; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        if (*p != "%\\&"[escaping] && g_rand_boolean(chance))
            g_string_append_unichar(out, c);
        else if (escaping == AS_HTML)
            g_string_append_printf(out, g_rand_boolean(chance) ? "&#%u;" : "&#x%X;", c);
        else if (escaping == AS_JSON && c > 0xFFFF)
            g_string_append_printf(out, "\\u%04x\\u%04x", 0xD7C0 + (c >> 10), 0xDC00 + (c & 0x3FF));
        else if (escaping == AS_JSON)
            g_string_append_printf(out, "\\u%04X", c);
        else
            for (const char *byte = p; byte < g_utf8_next_char(p); byte++)
                g_string_append_printf(out, g_rand_boolean(chance) ? "%%%02x" : "%%%02X", (guchar)*byte);
    }
    return g_string_free(out, FALSE);
}

static void test_any_escaping(void) {
    static const char *const pieces[] = {"a", "Z", "7", "%", "\\", "&", "\"",
                                         "/", "+", " ", "é", "😀",  "=", "@"};
    g_autoptr(GRand) chance = g_rand_new_with_seed(14);
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) secret = g_string_new("q");
        for (int n = g_rand_int_range(chance, 5, 15); n; n--)
            g_string_append(secret, pieces[g_rand_int_range(chance, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *once = escape(secret->str, round % ESCAPINGS, chance);
        g_autofree char *twice = escape(once, round % ESCAPINGS, chance);
        g_autofree char *text = g_strdup_printf("<%s> <%s> <%s>", secret->str, once, twice);
        g_autofree char *masked = redact(text, (char **)NAMES(secret->str));
        g_assert_cmpstr(masked, ==, "<***> <***> <***>");
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        g_test_add_data_func(places[i].path, places[i].entry, test_place);
    g_test_add_func("/secrets/errors-stay-readable", test_errors_stay_readable);
    g_test_add_func("/secrets/only-credentials", test_only_credentials);
    g_test_add_func("/secrets/cut-and-overlapping", test_cut_and_overlapping);
    g_test_add_func("/secrets/base64-at-any-offset", test_base64_at_any_offset);
    g_test_add_func("/secrets/any-escaping", test_any_escaping);
    return g_test_run();
}
