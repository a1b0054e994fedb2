#include "backend/oauth/client_registration.h"

#include "backend/oauth/requests.h"
#include "base/json/writer.h"

#define METHODS "token_endpoint_auth_methods_supported"

static const char *secret_method(const OAuthMetadata *authority) {
    bool only_post = oauth_metadata_lists(authority, METHODS, "client_secret_post") &&
                     !oauth_metadata_lists(authority, METHODS, "client_secret_basic");
    return only_post ? "client_secret_post" : "client_secret_basic";
}

static GString *describe_client(const Grant *attempt, const char *method) {
    GString *out = g_string_new("{");
    write_string(out, "client_name", "Switchboard");
    write_array(out, "redirect_uris");
    write_string(out, NULL, attempt->redirect_uri);
    write_array_end(out);
    write_span(out, "grant_types", span_of("[\"authorization_code\",\"refresh_token\"]"));
    write_span(out, "response_types", span_of("[\"code\"]"));
    write_string(out, "application_type",
                 g_str_has_prefix(attempt->redirect_uri, "https:") ? "web" : "native");
    write_string(out, "token_endpoint_auth_method", method);
    write_string(out, "scope", attempt->scope);
    write_object_end(out);
    return out;
}

static bool register_client(Grant *attempt, const ServerSpec *spec, const OAuthMetadata *authority,
                            GError **error) {
    static const char remedy[] = "register one with its provider, and set \"oauth\": {\"clientId\": ...}";
    g_autofree char *url = span_string(oauth_metadata_get(authority, "registration_endpoint"));
    if (!url)
        return fail(error, SB_ERROR_FAILED, "its authorization server does not register clients; %s", remedy);
    bool public =
        !oauth_metadata_get(authority, METHODS).data || oauth_metadata_lists(authority, METHODS, "none");
    g_autoptr(GString) client = describe_client(attempt, public ? "none" : secret_method(authority));
    HttpRequest request = {.url = url,
                           .headers = NAMES("Content-Type: application/json", "Accept: application/json"),
                           .body = client->str,
                           .body_size = client->len};
    g_auto(HttpResponse) response = {0};
    if (!oauth_send(spec, attempt->guarded, request, &response, error))
        return false;
    Span body = oauth_body(&response);
    attempt->client_id = span_string(span_get(body, "client_id"));
    if (response.status / 100 != 2 || !attempt->client_id) {
        g_autofree char *reason = oauth_describe_refusal(&response, NULL);
        return fail(error, SB_ERROR_FAILED, "its authorization server did not register a client (%s); %s",
                    reason, remedy);
    }
    attempt->client_secret = span_string(span_get(body, "client_secret"));
    attempt->auth_method = span_string(span_get(body, "token_endpoint_auth_method"));
    if (!attempt->auth_method)
        attempt->auth_method = g_strdup(secret_method(authority));
    return true;
}

bool oauth_choose_client(Grant *attempt, const ServerSpec *spec, const OAuthMetadata *authority,
                         const Grant *known, GError **error) {
    const OAuthSettings *settings = &spec->oauth;
    if (settings->client_id) {
        attempt->client_id = g_strdup(settings->client_id);
        attempt->auth_method =
            g_strdup(secret_method(authority)); /* which counts only if there is a secret */
    } else if (settings->client_metadata_url &&
               span_is_true(oauth_metadata_get(authority, "client_id_metadata_document_supported"))) {
        attempt->client_id = g_strdup(settings->client_metadata_url);
    } else if (known && g_str_equal(known->issuer, attempt->issuer) &&
               g_str_equal(known->redirect_uri, attempt->redirect_uri) &&
               g_strcmp0(known->scope, attempt->scope) == 0) {
        attempt->client_id = g_strdup(known->client_id);
        attempt->client_secret = g_strdup(known->client_secret);
        attempt->auth_method = g_strdup(known->auth_method);
    } else {
        return register_client(attempt, spec, authority, error);
    }
    return true;
}
