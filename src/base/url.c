#include "base/url.h"

#include "base/text.h"

#include <string.h>

#define FLAGS (G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED)

GUri *url_parse(const char *url) {
    g_autoptr(GUri) uri = url ? g_uri_parse(url, FLAGS, NULL) : NULL;
    bool usable = uri && list_has((char **)NAMES("http", "https"), g_uri_get_scheme(uri)) &&
                  !text_is_blank(g_uri_get_host(uri));
    return usable ? g_steal_pointer(&uri) : NULL;
}

static int port_of(GUri *uri) {
    int port = g_uri_get_port(uri);
    return port >= 0 ? port : g_str_equal(g_uri_get_scheme(uri), "https") ? 443 : 80;
}

bool url_same_origin(GUri *a, GUri *b) {
    return a && b && g_str_equal(g_uri_get_scheme(a), g_uri_get_scheme(b)) &&
           g_ascii_strcasecmp(g_uri_get_host(a), g_uri_get_host(b)) == 0 && port_of(a) == port_of(b);
}

char *url_with_path(GUri *uri, const char *path) {
    return g_uri_join(FLAGS, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri), g_uri_get_port(uri), path,
                      NULL, NULL);
}

char *url_trimmed_path(GUri *uri) {
    const char *path = g_uri_get_path(uri);
    return g_strndup(path, strlen(path) - g_str_has_suffix(path, "/"));
}

char *url_resolve_within(const char *base, const char *reference) {
    g_autofree char *resolved = reference ? g_uri_resolve_relative(base, reference, FLAGS, NULL) : NULL;
    g_autoptr(GUri) from = url_parse(base);
    g_autoptr(GUri) to = url_parse(resolved);
    return url_same_origin(from, to) ? g_steal_pointer(&resolved) : NULL;
}

void form_add(GString *form, const char *name, const char *value) {
    if (!value)
        return;
    g_string_append_printf(form, "%s%s=", form->len ? "&" : "", name);
    g_string_append_uri_escaped(form, value, NULL, FALSE);
}
