/* Tells hosts where to sign in: OAuth's protected-resource metadata (RFC 9728). Hosts look for it with and
 * without the resource's path after it. */
#include "base/json/writer.h"
#include "http/exchange.h"

static void show_metadata(WebRequest *request) {
    g_autoptr(Catalog) catalog = ingest_catalog(request->service->ingest);
    const AuthSettings *auth = &catalog->config->auth;
    if (!auth->issuer) {
        web_refuse(request, MHD_HTTP_NOT_FOUND, "there is nothing at this path");
        return;
    }
    const char *base = sign_on_base_url(request->exchange->site->verifier.sign_on, catalog->config);
    g_autofree char *resource = g_strconcat(base, "/mcp", NULL);
    GString *out = g_string_new("{");
    write_string(out, "resource", resource);
    write_list(out, "authorization_servers", (char **)NAMES(auth->issuer));
    if (auth->scopes && *auth->scopes)
        write_list(out, "scopes_supported", auth->scopes);
    write_list(out, "bearer_methods_supported", (char **)NAMES("header"));
    write_string(out, "resource_name", "Switchboard");
    write_object_end(out);
    web_reply_take(request, MHD_HTTP_OK, "application/json", out);
}

const Route resource_metadata_routes[] = {
    {"GET", RESOURCE_METADATA_PATH, GUARD_NONE, show_metadata},
    {"GET", RESOURCE_METADATA_PATH "/*", GUARD_NONE, show_metadata},
    {0},
};
