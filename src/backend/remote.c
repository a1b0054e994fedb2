#include "backend/remote.h"

#include <string.h>

#define MAX_REDIRECTS 3
#define BODY_CHARS 200
#define URI_FLAGS (G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_SCHEME_NORMALIZE)

void remote_init(Remote *self, const TransportSetup *setup) {
    *self = (Remote){*setup,
                     http_new(),
                     TASKS_INIT,
                     CANCEL_INIT,
                     PTHREAD_MUTEX_INITIALIZER,
                     g_hash_table_new(g_int64_hash, g_int64_equal)};
}

void remote_close(Remote *self) {
    cancel_request(&self->closing);
    tasks_wait(&self->tasks, NO_DEADLINE);
}

void remote_clear(Remote *self) {
    g_hash_table_unref(self->posts);
    http_free(self->http);
}

static void finish_post(Post *post) {
    pthread_mutex_lock(&post->remote->lock);
    g_hash_table_remove(post->remote->posts, &post->message.id);
    pthread_mutex_unlock(&post->remote->lock);
    outgoing_clear(&post->message);
    g_free(post);
}

static void run_post(void *data) {
    Post *post = data;
    CancelWatch watch;
    cancel_chain(&post->remote->closing, &watch, &post->cancel);
    post->run(post);
    cancel_unwatch(&watch);
    finish_post(post);
}

void remote_post(Remote *self, Outgoing message, void (*run)(Post *post), void *transport) {
    Post *post = g_new(Post, 1);
    *post = (Post){self, message, CANCEL_INIT, run, transport};
    if (message.id) {
        LOCK(&self->lock);
        g_hash_table_insert(self->posts, &post->message.id, post);
    }
    g_autoptr(GError) error = NULL;
    if (message.wait) {
        run_post(post);
    } else if (!tasks_start(&self->tasks, run_post, post, &error)) {
        error->code = SB_ERROR_FAILED; /* nothing was sent */
        mailbox_fail(self->setup.mailbox, message.id, error, TROUBLE_CALL, 0);
        finish_post(post);
    }
}

void remote_withdraw(Remote *self, gint64 id) {
    LOCK(&self->lock);
    Post *post = g_hash_table_lookup(self->posts, &id);
    if (post)
        cancel_request(&post->cancel);
}

char *remote_resolve(const char *base, const char *reference) {
    g_autoptr(GUri) from = g_uri_parse(base, URI_FLAGS, NULL);
    g_autoptr(GUri) to = from && reference ? g_uri_parse_relative(from, reference, URI_FLAGS, NULL) : NULL;
    bool same_origin = to && g_str_equal(g_uri_get_scheme(from), g_uri_get_scheme(to)) &&
                       g_uri_get_host(to) &&
                       g_ascii_strcasecmp(g_uri_get_host(from), g_uri_get_host(to)) == 0 &&
                       g_uri_get_port(from) == g_uri_get_port(to);
    return same_origin ? g_uri_to_string(to) : NULL;
}

static bool has_header(const GPtrArray *headers, const char *header) {
    for (guint i = 0; i < headers->len; i++)
        if (g_ascii_strncasecmp(headers->pdata[i], header, strcspn(header, ":") + 1) == 0)
            return true;
    return false;
}

/* The protocol's headers win over configured ones of the same name. The strings are borrowed. */
static GPtrArray *merge_headers(const char *const *protocol, char *const *configured) {
    GPtrArray *headers = g_ptr_array_new();
    for (; protocol && *protocol; protocol++)
        g_ptr_array_add(headers, (char *)*protocol);
    for (; *configured; configured++)
        if (!has_header(headers, *configured))
            g_ptr_array_add(headers, *configured);
    g_ptr_array_add(headers, NULL);
    return headers;
}

bool remote_send(Remote *self, HttpRequest *request, HttpResponse *response, GError **error) {
    const ServerSpec *spec = self->setup.spec;
    const HttpRequest given = *request;
    g_autoptr(GPtrArray) headers = merge_headers(given.headers, spec->headers);
    request->headers = (const char *const *)headers->pdata;
    request->public_only = spec->public_only;
    g_autofree char *moved = NULL;
    bool sent = http_send(self->http, request, response, error);
    for (int i = 0; sent && i < MAX_REDIRECTS && (response->status == 307 || response->status == 308); i++) {
        char *next = remote_resolve(request->url, http_header(response, "location"));
        if (!next)
            break;
        g_free(moved);
        request->url = moved = next;
        sent = http_send(self->http, request, response, error);
    }
    *request = given;
    return sent;
}

GError *remote_status_error(const HttpResponse *response, Trouble *trouble) {
    int status = response->status;
    *trouble = status >= 502 && status <= 504 ? TROUBLE_TRANSPORT : TROUBLE_CALL;
    if (status / 100 == 3)
        return g_error_new(SB_ERROR, SB_ERROR_FAILED, "HTTP %d: it has moved; configure its new URL", status);
    SbError code = status == 401   ? SB_ERROR_UNAUTHORIZED
                   : status == 403 ? SB_ERROR_FORBIDDEN
                   : status >= 500 ? SB_ERROR_BROKEN
                                   : SB_ERROR_FAILED;
    /* A long body is a page, and cutting it might leave half a secret where masking cannot find it. */
    bool brief = response->body->len <= BODY_CHARS && response->body->str[0] != '<';
    g_autofree char *printable = text_printable(brief ? response->body->str : "");
    return g_error_new(SB_ERROR, (int)code, "HTTP %d%s%s", status, *printable ? ": " : "",
                       g_strstrip(printable));
}

void remote_fail(Remote *self, gint64 id, const HttpResponse *response, const GError *error) {
    bool down = error_is(error, SB_ERROR_UNAVAILABLE) || error_is(error, SB_ERROR_BROKEN);
    Trouble trouble = down ? TROUBLE_TRANSPORT : TROUBLE_CALL;
    g_autoptr(GError) refusal = error ? NULL : remote_status_error(response, &trouble);
    mailbox_fail(self->setup.mailbox, id, error ? error : refusal, trouble, error ? 0 : response->status);
}

bool response_is_event_stream(const HttpResponse *response) {
    const char *type = http_header(response, "content-type");
    return type && g_ascii_strncasecmp(type, "text/event-stream", strlen("text/event-stream")) == 0;
}
