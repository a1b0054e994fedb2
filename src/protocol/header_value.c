#include "protocol/header_value.h"

#include <glib.h>
#include <sodium.h>
#include <stdbool.h>
#include <string.h>

#define OPEN "=?base64?"
#define CLOSE "?="

static bool looks_encoded(const char *text) {
    return g_str_has_prefix(text, OPEN) && g_str_has_suffix(text + strlen(OPEN), CLOSE);
}

char *header_value_encode(const char *text) {
    bool plain = *text != ' ' && !g_str_has_suffix(text, " ") && !looks_encoded(text);
    for (const char *p = text; *p && plain; p++)
        plain = g_ascii_isprint(*p);
    if (plain)
        return g_strdup(text);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    return g_strconcat(OPEN, encoded, CLOSE, NULL);
}

char *header_value_decode(const char *value) {
    g_autofree char *trimmed = g_strstrip(g_strdup(value));
    if (!looks_encoded(trimmed))
        return g_steal_pointer(&trimmed);
    size_t size = strlen(trimmed) - strlen(OPEN CLOSE);
    g_autofree char *text = g_malloc0(size + 1);
    size_t decoded = 0;
    bool valid = sodium_base642bin((unsigned char *)text, size, trimmed + strlen(OPEN), size, NULL, &decoded,
                                   NULL, sodium_base64_VARIANT_ORIGINAL) == 0;
    return valid && g_utf8_validate_len(text, decoded, NULL) ? g_steal_pointer(&text) : NULL;
}
