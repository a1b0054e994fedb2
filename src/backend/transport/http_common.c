#include "backend/transport/http_common.h"

#include "backend/oauth/challenge.h"
#include "backend/oauth/flow.h"
#include "base/url.h"

#include <string.h>

#define MAX_REDIRECTS 3
#define BODY_CHARS 200
#define MAX_NOTICES 512 /* each takes a thread, and a backend can ask for replies without end */

void http_common_init(HttpCommon *self, const TransportSetup *setup) {
    *self = (HttpCommon){*setup,
                         http_new(),
                         thread_pool_new(UNLIMITED_THREADS),
                         CANCEL_INIT,
                         PTHREAD_MUTEX_INITIALIZER,
                         g_hash_table_new(g_int64_hash, g_int64_equal),
                         0};
}

void http_common_close(HttpCommon *self) {
    cancel_request(&self->closing);
    thread_pool_wait(self->threads, NO_DEADLINE);
}

void http_common_clear(HttpCommon *self) {
    thread_pool_free(self->threads);
    g_hash_table_unref(self->posts);
    http_free(self->http);
}

static void finish_post(Post *post) {
    pthread_mutex_lock(&post->remote->lock);
    g_hash_table_remove(post->remote->posts, &post->message.id);
    pthread_mutex_unlock(&post->remote->lock);
    post->remote->notices -= !post->message.id;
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

void http_common_post(HttpCommon *self, Outgoing message, void (*run)(Post *post), void *transport) {
    Post *post = g_new(Post, 1);
    *post = (Post){self, message, CANCEL_INIT, run, transport};
    if (message.id) {
        LOCK(&self->lock);
        g_hash_table_insert(self->posts, &post->message.id, post);
    }
    g_autoptr(GError) error = NULL;
    if (!message.id && ++self->notices > MAX_NOTICES) {
        finish_post(post);
    } else if (message.wait) {
        run_post(post);
    } else if (!thread_pool_push(self->threads, run_post, post, &error)) {
        error->code = SB_ERROR_FAILED; /* nothing was sent */
        pending_calls_fail(self->setup.pending, message.id, error, FAILURE_CALL, 0);
        finish_post(post);
    }
}

void http_common_withdraw(HttpCommon *self, gint64 id) {
    LOCK(&self->lock);
    Post *post = g_hash_table_lookup(self->posts, &id);
    if (post)
        cancel_request(&post->cancel);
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

bool http_common_send_as(Http *http, const ServerSpec *spec, const char *token, HttpRequest *request,
                         HttpResponse *response, GError **error) {
    const HttpRequest given = *request;
    g_autofree char *bearer = token ? g_strconcat("Authorization: Bearer ", token, NULL) : NULL;
    g_autoptr(GPtrArray) headers = merge_headers(given.headers, spec->headers);
    if (bearer)
        g_ptr_array_insert(headers, 0, bearer);
    request->headers = (const char *const *)headers->pdata;
    request->public_only = spec->public_only;
    request->avoid_idle = true;
    g_autofree char *moved = NULL;
    bool sent = http_send(http, request, response, error);
    for (int i = 0; sent && i < MAX_REDIRECTS && (response->status == 307 || response->status == 308); i++) {
        char *next = url_resolve_within(request->url, http_header(response, "location"));
        if (!next)
            break;
        g_free(moved);
        request->url = moved = next;
        sent = http_send(http, request, response, error);
    }
    *request = given;
    if (sent && token)
        g_string_replace(response->body, token, "***", 0); /* a refusal may quote it, and is shown */
    return sent;
}

/* A sign-in is offered once for each new scope, so a backend that is never content cannot keep asking. */
static bool check_scope(HttpCommon *self, const HttpResponse *response, GError **error) {
    const char *challenge = response->status == 403 ? http_header(response, "www-authenticate") : NULL;
    g_autofree char *cause = challenge_get(challenge, "error");
    g_autofree char *scope = challenge_get(challenge, "scope");
    if (g_strcmp0(cause, "insufficient_scope") != 0 || !scope)
        return true;
    BackendKey key = grant_key(self->setup.spec, self->setup.user);
    g_autofree char *printable = text_printable(scope);
    g_autofree char *shown = text_cut(printable, BODY_CHARS);
    if (grant_cache_want(self->setup.grants, &key, scope))
        return fail(error, SB_ERROR_UNAUTHORIZED, "this needs a sign-in with further rights (%s)", shown);
    return fail(error, SB_ERROR_FORBIDDEN,
                "this needs rights (%s) that the sign-in asked for and did not get", shown);
}

bool http_common_send(HttpCommon *self, HttpRequest *request, HttpResponse *response, GError **error) {
    const TransportSetup *setup = &self->setup;
    const ServerSpec *spec = setup->spec;
    if (!oauth_applies(spec))
        return http_common_send_as(self->http, spec, NULL, request, response, error);
    http_response_clear(response);
    g_autofree char *token = NULL;
    g_autofree char *renewed = NULL;
    if (!grant_cache_token(setup->grants, spec, setup->user, request->cancel, &token, error) ||
        !http_common_send_as(self->http, spec, token, request, response, error))
        return false;
    if (response->status == 401 &&
        !grant_cache_renew(setup->grants, spec, setup->user, token, request->cancel, &renewed, error))
        return false;
    return (!renewed || http_common_send_as(self->http, spec, renewed, request, response, error)) &&
           check_scope(self, response, error);
}

GError *http_common_status_error(const HttpResponse *response, FailureScope *scope) {
    int status = response->status;
    *scope = status >= 502 && status <= 504 ? FAILURE_TRANSPORT : FAILURE_CALL;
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

void http_common_fail(HttpCommon *self, gint64 id, const HttpResponse *response, const GError *error) {
    bool down = error_is(error, SB_ERROR_UNAVAILABLE) || error_is(error, SB_ERROR_BROKEN);
    FailureScope scope = down ? FAILURE_TRANSPORT : FAILURE_CALL;
    g_autoptr(GError) refusal = error ? NULL : http_common_status_error(response, &scope);
    pending_calls_fail(self->setup.pending, id, error ? error : refusal, scope,
                       response->status >= 300 ? response->status : 0);
}

bool response_is_event_stream(const HttpResponse *response) {
    const char *type = http_header(response, "content-type");
    return type && g_ascii_strncasecmp(type, "text/event-stream", strlen("text/event-stream")) == 0;
}
