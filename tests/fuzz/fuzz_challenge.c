/* Any text as a WWW-Authenticate header, a set of scopes and a sign-in ticket. */
#include "backend/oauth/challenge.h"
#include "backend/oauth/grant.h"
#include "fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *scope = challenge_get(text, "scope");
    g_assert_true(!scope || strlen(scope) < size);
    g_autofree char *both = scopes_join(scope, text);
    g_assert_true(scopes_cover(both, scope));
    char definition[HASH_SIZE];
    g_autofree char *user = NULL;
    g_autofree char *entry = NULL;
    if (ticket_read(text, definition, &user, &entry))
        g_assert_true(!user || g_utf8_validate(user, -1, NULL));
    return 0;
}
