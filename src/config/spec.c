#include "config/spec.h"

#include "base/text.h"

ServerSpec *spec_ref(const ServerSpec *self) {
    ServerSpec *spec = (ServerSpec *)self;
    ref_take(&spec->refs);
    return spec;
}

void spec_unref(ServerSpec *self) {
    if (!ref_drop(&self->refs))
        return;
    char *texts[] = {self->id,
                     self->owner,
                     self->problem,
                     self->warning,
                     self->url,
                     self->folder,
                     self->oauth.scope,
                     self->oauth.client_id,
                     self->oauth.client_secret,
                     self->oauth.client_metadata_url,
                     self->oauth.redirect_uri,
                     self->oauth.metadata_url,
                     self->oauth.authorization_url,
                     self->oauth.token_url,
                     self->oauth.issuer,
                     self->oauth.audience,
                     self->oauth.resource};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    GStrv lists[] = {self->agents,        self->argv,          self->env,    self->headers,
                     self->include_tools, self->exclude_tools, self->secrets};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    g_free(self);
}

char *spec_id_for(const char *name) {
    GString *id = g_string_new(NULL);
    for (const char *p = name; *p; p = g_utf8_find_next_char(p, NULL))
        g_string_append_c(id, g_ascii_isalnum(*p) || *p == '_' ? *p : '-');
    return g_string_free(id, FALSE);
}

bool spec_is_switchboard(const ServerSpec *self) {
    if (!self->argv)
        return false;
    g_autofree char *program = g_path_get_basename(self->argv[0]);
    return g_str_equal(program, "switchboard") && list_has(self->argv, "stdio");
}

const char *tier_name(Tier tier) {
    return NAMES("org", "channel", "user")[tier];
}

const char *transport_name(TransportKind transport) {
    return NAMES("stdio", "http", "sse")[transport];
}
