#include "cli/login_browser.h"

#include "base/address.h"
#include "base/cancel.h"
#include "base/log.h"
#include "base/platform.h"
#include "base/url.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#define TICK_MILLIS 100
#define MAX_PASTED_BYTES 65536

#ifdef __APPLE__
#define OPENER "open"
#else
#define OPENER "xdg-open"
#endif

struct LoginBrowser {
    struct MHD_Daemon *daemon; /* NULL if the browser returns elsewhere */
    char *return_url;
    LoginBrowserFunc judge;
    void *data;
    bool ended;
    GError *failure;
    GString *pasted; /* NULL once standard input has ended */
};

/* Gives what to tell the user. */
static char *take(LoginBrowser *self, const OAuthReturn *answer, bool *signed_in) {
    g_autoptr(GError) error = NULL;
    *signed_in = self->judge(answer, self->data, &error);
    char *text = *signed_in ? g_strdup("Signed in. You can close this tab.")
                            : g_strdup_printf("Switchboard could not sign you in: %s.", error->message);
    if (!self->ended && !error_is(error, SB_ERROR_NOT_FOUND)) {
        self->ended = true;
        self->failure = g_steal_pointer(&error);
    }
    return text;
}

static const char *argument(struct MHD_Connection *connection, const char *name) {
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection,
                                  const char *path G_GNUC_UNUSED, const char *method G_GNUC_UNUSED,
                                  const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
                                  size_t *size G_GNUC_UNUSED, void **state G_GNUC_UNUSED) {
    OAuthReturn answer = {argument(connection, "state"), argument(connection, "code"),
                          argument(connection, "iss"), argument(connection, "error"),
                          argument(connection, "error_description")};
    bool signed_in = false;
    g_autofree char *text = take(data, &answer, &signed_in);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", "text/plain; charset=utf-8");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    enum MHD_Result queued = MHD_queue_response(connection, signed_in ? 200 : 400, response);
    MHD_destroy_response(response);
    return queued;
}

/* `host` is a loopback address or "localhost". Gives the port, or 0. */
static int start_daemon(LoginBrowser *self, const char *host, int port, GError **error) {
    struct sockaddr_in four = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
    bool is_six = strchr(host, ':');
    inet_pton(AF_INET, host, &four.sin_addr);
    self->daemon =
        MHD_start_daemon(MHD_USE_AUTO | (is_six ? MHD_USE_IPv6 : 0), port, NULL, NULL, on_request, self,
                         MHD_OPTION_SOCK_ADDR, is_six ? (void *)&six : &four, MHD_OPTION_END);
    if (self->daemon)
        return MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    fail(error, SB_ERROR_FAILED, "cannot listen on %s:%d for the browser", host, port);
    return 0;
}

LoginBrowser *login_browser_listen(const OAuthSettings *settings, GError **error) {
    g_autoptr(LoginBrowser) self = g_new0(LoginBrowser, 1);
    self->pasted = g_string_new(NULL);
    /* A fixed port is for a client that was registered beforehand, which other hosts spell with the name. */
    self->return_url = g_strdup(settings->redirect_uri    ? settings->redirect_uri
                                : settings->callback_port ? "http://localhost/callback"
                                                          : "http://127.0.0.1/callback");
    g_autoptr(GUri) uri = url_parse(self->return_url);
    if (!uri || !g_str_equal(g_uri_get_scheme(uri), "http") || !address_is_loopback(g_uri_get_host(uri)))
        return g_steal_pointer(&self);
    bool has_port = g_uri_get_port(uri) > 0;
    int port = start_daemon(self, g_uri_get_host(uri),
                            has_port ? g_uri_get_port(uri) : settings->callback_port, error);
    if (!port)
        return NULL;
    if (!has_port) {
        g_free(self->return_url);
        self->return_url = g_uri_join(G_URI_FLAGS_ENCODED, "http", NULL, g_uri_get_host(uri), port,
                                      g_uri_get_path(uri), g_uri_get_query(uri), NULL);
    }
    return g_steal_pointer(&self);
}

void login_browser_free(LoginBrowser *self) {
    g_clear_pointer(&self->daemon, MHD_stop_daemon);
    if (self->pasted)
        g_string_free(self->pasted, TRUE);
    g_clear_error(&self->failure);
    g_free(self->return_url);
    g_free(self);
}

const char *login_browser_return_url(const LoginBrowser *self) {
    return self->return_url;
}

bool login_browser_open(const char *url) {
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text_is_blank(g_getenv("BROWSER")) ? OPENER : g_getenv("BROWSER"), NULL, &words,
                            NULL))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; words[i]; i++)
        g_strv_builder_add(builder, g_str_equal(words[i], "%s") ? url : words[i]);
    if (!list_has(words, "%s"))
        g_strv_builder_add(builder, url);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return g_spawn_async(NULL, argv, NULL,
                         G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                         NULL, NULL, NULL);
}

static void take_pasted(LoginBrowser *self, const char *address) {
    const char *query = strchr(address, '?');
    g_autoptr(GHashTable) fields = query ? g_uri_parse_params(query + 1, (gssize)strcspn(query + 1, "# \r\n"),
                                                              "&", G_URI_PARAMS_WWW_FORM, NULL)
                                         : NULL;
    if (!fields)
        return;
    OAuthReturn answer = {g_hash_table_lookup(fields, "state"), g_hash_table_lookup(fields, "code"),
                          g_hash_table_lookup(fields, "iss"), g_hash_table_lookup(fields, "error"),
                          g_hash_table_lookup(fields, "error_description")};
    bool signed_in = false;
    g_autofree char *text = take(self, &answer, &signed_in);
    if (!self->ended)
        log_warn("that is not the address to which this sign-in sent the browser");
}

static void read_input(LoginBrowser *self) {
    /* A background job that reads its terminal is stopped. */
    bool in_background = isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) != getpgrp();
    if (!self->pasted || in_background || !platform_input_ready())
        return;
    char chunk[4096];
    ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);
    if (count <= 0 || self->pasted->len > MAX_PASTED_BYTES) {
        g_string_free(g_steal_pointer(&self->pasted), TRUE);
    } else if (strchr(g_string_append_len(self->pasted, chunk, count)->str, '\n')) {
        take_pasted(self, self->pasted->str);
        g_string_truncate(self->pasted, 0);
    }
}

bool login_browser_wait(LoginBrowser *self, Deadline deadline, LoginBrowserFunc judge, void *data,
                        GError **error) {
    self->judge = judge;
    self->data = data;
    while (!self->ended) {
        if (deadline_passed(deadline))
            return fail(error, SB_ERROR_TIMEOUT, "the browser did not come back in time");
        read_input(self);
        if (self->daemon)
            MHD_run_wait(self->daemon, TICK_MILLIS);
        else if (self->pasted)
            cancel_sleep(NULL, deadline_in(TICK_MILLIS / 1000.0));
        else
            return fail(error, SB_ERROR_FAILED,
                        "its redirect URI is not on this machine, so the address must be pasted");
    }
    for (int i = 0; self->daemon && i < 3; i++)
        MHD_run_wait(self->daemon, 10); /* sends the last page */
    if (!self->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&self->failure));
    return false;
}
