#include "config/expose.h"

#include "base/hash.h"
#include "config/spec.h"

#include <string.h>

#define MAX_NAME_CHARS 64 /* the strictest of the model APIs, as is the set of characters */
#define HASH_CHARS 8

/* A server's name may hold dots, though its id does not, so a glob is tried at each. */
static bool glob_matches(const char *glob, const char *server_id, const char *tool) {
    if (!strchr(glob, '.'))
        return g_str_equal(glob, "*");
    for (const char *dot = glob; (dot = strchr(dot, '.')); dot++) {
        g_autofree char *server = g_strndup(glob, dot - glob);
        g_autofree char *id = pattern_is_glob(server) ? g_strdup(server) : spec_id_for(server);
        if (pattern_matches(id, server_id, false) && (!tool || pattern_matches(dot + 1, tool, false)))
            return true;
    }
    return false;
}

bool expose_matches(char *const *globs, const char *server_id, const char *tool) {
    for (; globs && *globs; globs++)
        if (glob_matches(*globs, server_id, tool))
            return true;
    return false;
}

bool expose_name_is_valid(const char *name) {
    size_t size = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
    return size && size <= MAX_NAME_CHARS && !name[size];
}

char *expose_name(const char *server_id, const char *tool) {
    g_autofree char *plain = g_strconcat(server_id, "__", tool, NULL);
    GString *name = g_string_new(NULL);
    for (const char *p = plain; *p; p = g_utf8_find_next_char(p, NULL))
        g_string_append_c(name, g_ascii_isalnum(*p) || *p == '-' ? *p : '_');
    /* With its first "__" anywhere else, "a__b__c" would be of two tools. */
    if (expose_name_is_valid(plain) && strstr(plain, "__") == plain + strlen(server_id))
        return g_string_free(name, FALSE);
    g_autofree char *id = g_strconcat(server_id, ".", tool, NULL);
    char hash[HASH_SIZE];
    hash_text(id, hash);
    g_string_truncate(name, MAX_NAME_CHARS - HASH_CHARS - 1);
    g_string_append_printf(name, "_%.*s", HASH_CHARS, hash);
    return g_string_free(name, FALSE);
}
