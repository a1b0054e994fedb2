#include "backend/transport/http_common.h"

#include "backend/oauth/accounts.h"
#include "backend/oauth/bearer.h"
#include "backend/oauth/challenge.h"
#include "backend/transport/refusal.h"

#include <string.h>

#define SCOPE_CHARS 200
#define MAX_NOTICES 512 /* each takes a thread, and a backend can ask for replies without end */

void http_common_init(HttpCommon *self, const TransportSetup *setup) {
    *self = (HttpCommon){*setup,
                         http_new_with_cookies(),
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
    pthread_mutex_lock(&post->common->lock);
    g_hash_table_remove(post->common->posts, &post->message.id);
    pthread_mutex_unlock(&post->common->lock);
    post->common->notices -= !post->message.id;
    outgoing_clear(&post->message);
    g_free(post);
}

static void run_post(void *data) {
    Post *post = data;
    CancelWatch watch;
    cancel_chain(&post->common->closing, &watch, &post->cancel);
    post->run(post);
    cancel_unwatch(&watch);
    finish_post(post);
}

bool http_common_post(HttpCommon *self, Outgoing message, void (*run)(Post *post), void *transport,
                      GError **error) {
    Post *post = g_new(Post, 1);
    *post = (Post){self, message, CANCEL_INIT, run, transport};
    if (message.id) {
        LOCK(&self->lock);
        g_hash_table_insert(self->posts, &post->message.id, post);
    }
    g_autoptr(GError) cause = NULL;
    if (!message.id && ++self->notices > MAX_NOTICES) {
        finish_post(post);
    } else if (message.wait) {
        run_post(post);
    } else if (!thread_pool_push(self->threads, run_post, post, &cause)) {
        cause->code = SB_ERROR_FAILED; /* nothing was sent, and the backend is not to blame */
        http_common_fail(post, cause);
        finish_post(post);
        return fail(error, SB_ERROR_FAILED, "%s", cause->message);
    }
    return true;
}

void http_common_withdraw(HttpCommon *self, gint64 id) {
    LOCK(&self->lock);
    Post *post = g_hash_table_lookup(self->posts, &id);
    if (post)
        cancel_request(&post->cancel);
}

/* A sign-in is offered once for each new scope, so a backend that is never content cannot keep asking. */
static bool check_scope(HttpCommon *self, const Account *account, const HttpResponse *response,
                        GError **error) {
    const char *challenge = response->status == 403 ? http_header(response, "www-authenticate") : NULL;
    g_autofree char *cause = challenge_get(challenge, "error");
    g_autofree char *scope = challenge_get(challenge, "scope");
    if (g_strcmp0(cause, "insufficient_scope") != 0 || !scope)
        return true;
    g_autofree char *printable = text_printable(scope);
    g_autofree char *shown = text_cut(printable, SCOPE_CHARS);
    if (grant_cache_want(self->setup.sign_ins, account, scope))
        return fail(error, SB_ERROR_UNAUTHORIZED, "this needs a sign-in with further rights (%s)", shown);
    return fail(error, SB_ERROR_FORBIDDEN,
                "this needs rights (%s) that the sign-in asked for and did not get", shown);
}

/* Gives a token with which to send the request again, or NULL. It renews the sign-in even when the request
 * may have run and so stays unsent, for the sake of the next one. */
static bool handle_unauthorized(const Refusal *refusal, const Account *account, bool may_renew, char **token,
                                GError **error) {
    const TransportSetup *setup = refusal->setup;
    bool not_run = refusal_is_of_credentials(refusal);
    g_autofree char *renewed = NULL;
    if (may_renew &&
        !grant_cache_renew(setup->sign_ins, setup->spec, account, refusal->token, refusal->request->cancel,
                           &renewed, not_run ? error : NULL) &&
        not_run)
        return false;
    /* Where only a new sign-in can help and the backend asks for one, the caller should hear that instead. */
    if (!not_run && (renewed || !http_header(refusal->response, "www-authenticate")))
        refusal_relay(refusal);
    *token = not_run ? g_steal_pointer(&renewed) : NULL;
    return true;
}

bool http_common_send(Post *post, HttpRequest *request, HttpResponse *response, GError **error) {
    HttpCommon *self = post->common;
    const TransportSetup *setup = &self->setup;
    bool signs_in = oauth_applies(setup->spec);
    Account account = account_in_use(setup->sign_ins, setup->spec, setup->user);
    http_response_clear(response);
    g_autofree char *token = NULL;
    if (signs_in &&
        !grant_cache_token(setup->sign_ins, setup->spec, &account, request->cancel, &token, error))
        return false;
    Refusal refusal = {setup, self->http, request->body ? post->message.id : 0, NULL, request, response};
    for (bool may_renew = signs_in;; may_renew = false) {
        char *renewed = NULL;
        refusal.token = token;
        if (!bearer_send(self->http, setup->spec, token, request, response, error) ||
            (response->status == 401 && !handle_unauthorized(&refusal, &account, may_renew, &renewed, error)))
            return false;
        if (!renewed)
            break;
        g_free(token);
        token = renewed;
    }
    g_autoptr(GError) lacking = NULL;
    if (signs_in && !check_scope(self, &account, response, &lacking)) {
        pending_calls_fail(setup->pending, refusal.id, lacking, FAILURE_CALL, response->status);
        g_propagate_error(error, g_steal_pointer(&lacking));
        return false;
    }
    if (response->status / 100 != 2 && pending_calls_awaits(setup->pending, refusal.id))
        refusal_settle(&refusal);
    return true;
}

void http_common_fail(const Post *post, const GError *error) {
    bool down = error_is(error, SB_ERROR_UNAVAILABLE) || error_is(error, SB_ERROR_BROKEN);
    pending_calls_fail(post->common->setup.pending, post->message.id, error,
                       down ? FAILURE_TRANSPORT : FAILURE_CALL, 0);
}

bool response_is_event_stream(const HttpResponse *response) {
    const char *type = http_header(response, "content-type");
    return type && g_ascii_strncasecmp(type, "text/event-stream", strlen("text/event-stream")) == 0;
}
