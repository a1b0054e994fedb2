/* Four lines as a provider's keys, and as a token's header, claims and signature. */
#include "auth/claims.h"
#include "fuzz.h"

#include <string.h>

/* What the seeds have signed, and so all that may ever pass. */
#define SIGNED \
    "{\"iss\":\"https://id.example\",\"aud\":[\"sb\"],\"sub\":\"ana\",\"exp\":4e9,\"a\":{\"b\":[\"sre\"]}}"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 5);
    Span document;
    if (g_strv_length(lines) < 4 || !span_parse(lines[0], strlen(lines[0]), &document, NULL))
        return 0;
    g_autoptr(KeySet) keys = key_set_new(document);
    g_autofree char *header = base64url(lines[1], strlen(lines[1]));
    g_autofree char *claims = base64url(lines[2], strlen(lines[2]));
    g_autofree char *token = g_strjoin(".", header, claims, lines[3], NULL);
    g_auto(Jwt) jwt = {0};
    if (!jwt_read(&jwt, token, NULL))
        return 0;
    const char *signer = key_set_signer(keys, &jwt);
    g_assert_true(!signer || (key_set_holds(keys, signer) && g_str_equal(lines[2], SIGNED)));

    AuthSettings auth = {.issuer = "https://id.example", .user_claim = "sub", .groups_claim = "a.b"};
    g_autoptr(SignedIn) who = claims_check(&jwt, &auth, "sb", NULL) ? claims_read(&jwt, &auth, NULL) : NULL;
    g_assert_true(!signer || who);
    g_assert_true(!who || (g_utf8_validate(who->user, -1, NULL) && !strstr(who->groups, "\n\n")));
    return 0;
}
