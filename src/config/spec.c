#include "config/spec.h"

#include "base/text.h"

ServerSpec *spec_set_aside(const ServerSpec *self, const char *problem) {
    ServerSpec *spec = g_new(ServerSpec, 1);
    *spec = (ServerSpec){.refs = 1,
                         .id = g_strdup(self->id),
                         .name = g_strdup(self->name),
                         .tier = self->tier,
                         .owner = g_strdup(self->owner),
                         .problem = g_strdup(problem),
                         .disabled = self->disabled,
                         .restrictions = {.filters = g_ptr_array_new()},
                         .secrets = g_new0(char *, 1)};
    /* Never the entry's own definition: its stored tools must not be offered without its restrictions. */
    g_autofree char *text = g_strjoin("\n", "set aside", self->fingerprint, problem, NULL);
    hash_text(text, spec->definition);
    hash_text(text, spec->fingerprint);
    return spec;
}

ServerSpec *spec_ref(const ServerSpec *self) {
    ServerSpec *spec = (ServerSpec *)self;
    ref_take(&spec->refs);
    return spec;
}

void spec_unref(ServerSpec *self) {
    if (!ref_drop(&self->refs))
        return;
    char *texts[] = {self->id,
                     self->name,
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
    GStrv lists[] = {self->agents, self->argv, self->env, self->headers, self->secrets};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    restrictions_clear(&self->restrictions);
    g_free(self);
}

/* A name in another script would otherwise be all dashes, and the same as any other of its length. */
static bool is_of_other_script(gunichar c) {
    GUnicodeScript script = g_unichar_get_script(c);
    return c > 0x7F && script != G_UNICODE_SCRIPT_LATIN && script != G_UNICODE_SCRIPT_INHERITED &&
           (g_unichar_isalnum(c) || g_unichar_ismark(c));
}

char *spec_id_for(const char *name) {
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    GString *id = g_string_new(NULL);
    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        g_string_append_unichar(id, g_ascii_isalnum(*p) || c == '_' || is_of_other_script(c) ? c : '-');
    }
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
