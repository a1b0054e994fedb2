#include "llm/client.h"

#include "base/backoff.h"
#include "base/http_client.h"
#include "base/log.h"
#include "base/text.h"
#include "llm/api.h"
#include "llm/breaker.h"

#include <string.h>

#define RETRY_BACKOFF ((Backoff){0.5, 8})
#define LONGEST_PAUSE_SECONDS 3600.0 /* keeps a server's absurd figure from overflowing a deadline */
enum { MAX_RETRIES = 2, MAX_REPLY_BYTES = 1 << 20, MAX_QUOTED_CHARS = 300 };

struct Llm {
    RefCount refs;
    const LlmApi *api;
    char *base_url, *model, *api_key;
    Http *http;
    atomic_uint adjusted; /* bits of the API's adjustments */
    Breaker breaker;
    bool skips_failing;
};

Llm *llm_new(const LlmOptions *options) {
    Llm *self = g_new0(Llm, 1);
    self->refs = 1;
    self->api = options->anthropic ? &llm_anthropic : &llm_openai;
    self->base_url = g_strdup(options->base_url);
    self->model = g_strdup(options->model);
    self->api_key = g_strdup(options->api_key);
    self->http = http_new();
    self->adjusted = self->api->adjust_to_url ? self->api->adjust_to_url(self->base_url) : 0;
    self->breaker = BREAKER_INIT;
    return self;
}

Llm *llm_ref(Llm *self) {
    ref_take(&self->refs);
    return self;
}

void llm_unref(Llm *self) {
    if (!ref_drop(&self->refs))
        return;
    http_free(self->http);
    g_free(self->base_url);
    g_free(self->model);
    g_free(self->api_key);
    g_free(self);
}

static bool llm_has_options(const Llm *self, const LlmOptions *options) {
    return (self->api == &llm_anthropic) == options->anthropic &&
           g_strcmp0(self->base_url, options->base_url) == 0 && g_strcmp0(self->model, options->model) == 0 &&
           g_strcmp0(self->api_key, options->api_key) == 0;
}

static bool has_key(const Llm *self) {
    return self->api_key && *self->api_key;
}

/* The path goes before any query, where some providers want their API's version. */
static char *endpoint(const Llm *self) {
    const char *query = self->base_url + strcspn(self->base_url, "?");
    g_autofree char *base = g_strndup(self->base_url, (size_t)(query - self->base_url));
    return g_strconcat(base, g_str_has_suffix(base, "/") ? "" : "/", self->api->path, query, NULL);
}

static bool post(const Llm *self, const LlmCall *call, unsigned adjusted, HttpResponse *response,
                 GError **error) {
    g_autoptr(GString) body = g_string_new(NULL);
    self->api->write_request(body, self->model, call, adjusted);
    g_autofree char *url = endpoint(self);
    g_autoptr(GPtrArray) headers = g_ptr_array_new_null_terminated(4, g_free, TRUE);
    g_ptr_array_add(headers, g_strdup("Content-Type: application/json"));
    self->api->add_headers(headers, self->base_url, has_key(self) ? self->api_key : NULL);
    HttpRequest request = {
        .url = url,
        .headers = (const char *const *)headers->pdata,
        .body = body->str,
        .body_size = body->len,
        .deadline = call->deadline,
        .cancel = call->cancel,
        .max_body = MAX_REPLY_BYTES,
    };
    if (http_send(self->http, &request, response, error))
        return true;
    g_prefix_error(error, "asking the LLM: ");
    return false;
}

/* Whether the server refused something that the request can do without; if so, `adjusted` gains the change.
 * The whole body is searched, since each server has its own place for a parameter's name. */
static bool adjust(const Llm *self, const HttpResponse *response, unsigned *adjusted) {
    /* llama.cpp refuses tools with a 500 unless it has a template for them. */
    bool refused = response->status == 400 || response->status == 422 ||
                   (response->status == 500 && strstr(response->body->str, "--jinja"));
    g_autofree char *said = g_ascii_strdown(response->body->str, -1);
    for (const LlmAdjustment *a = self->api->adjustments; refused && a->word; a++)
        if (a->bit & ~*adjusted && !(a->given & ~*adjusted) && !(a->unless & *adjusted) &&
            strstr(said, a->word)) {
            log_debug("the LLM refused a request over '%s'; adjusting it", a->word);
            *adjusted |= a->bit;
            return true;
        }
    return false;
}

static bool may_pass(const HttpResponse *response) {
    const char *advice = http_header(response, "x-should-retry");
    if (advice)
        return g_str_equal(advice, "true");
    int status = response->status;
    if (status == 429) /* unless the money has run out */
        return !strstr(response->body->str, "insufficient_quota") &&
               !strstr(response->body->str, "spend_limit_reached");
    return status == 408 || status == 409 || status >= 500;
}

static double pause_after(const HttpResponse *response, int retries) {
    double asked = http_retry_after(response);
    return asked >= 0 ? asked : backoff_seconds(RETRY_BACKOFF, retries);
}

static void describe_refusal(const Llm *self, const HttpResponse *response, GError **error) {
    int status = response->status;
    bool unauthorized = status == 401 || status == 403;
    g_autoptr(json_object) body = json_parse_object(response->body->str, response->body->len, NULL);
    const char *message = json_string(json_member(body, "error", json_type_object), "message");
    /* A refusal of the key often quotes part of it, which no search for the whole key would find. */
    g_autoptr(GString) said = g_string_new(unauthorized ? "check llm.api_key"
                                           : message    ? message
                                                        : response->body->str);
    if (has_key(self))
        g_string_replace(said, self->api_key, "[key]", 0);
    g_autofree char *printable = text_printable(said->str);
    g_autofree char *quoted = text_flatten(printable, MAX_QUOTED_CHARS);
    fail(error, unauthorized ? SB_ERROR_UNAUTHORIZED : SB_ERROR_FAILED, "the LLM answered with status %d%s%s",
         status, *quoted ? ": " : "", quoted);
}

/* `adjusted` gains what the reply shows that the server needs. */
static json_object *read_answer(const Llm *self, const LlmCall *call, const GString *text, unsigned *adjusted,
                                GError **error) {
    g_autoptr(json_object) body = json_parse_object(text->str, text->len, NULL);
    if (!body) {
        fail(error, SB_ERROR_INVALID, "the LLM's reply is not a JSON object; check llm.base_url");
        return NULL;
    }
    LlmReply reply = self->api->read_reply(body, call->tool);
    json_object *answer = llm_arguments(&reply, call, error);
    if (self->api->adjust_to_reply)
        *adjusted |= self->api->adjust_to_reply(body, answer != NULL);
    return answer;
}

/* False, and at once, if the pause would outlast the deadline. */
static bool wait_to_retry(const LlmCall *call, double seconds) {
    Deadline until = deadline_in(MIN(seconds, LONGEST_PAUSE_SECONDS));
    return until < call->deadline && cancel_sleep(call->cancel, until);
}

/* `ailing` is set if it failed in a way that costs time and may pass. */
static json_object *converse(Llm *self, const LlmCall *call, bool *ailing, GError **error) {
    unsigned adjusted = self->adjusted;
    for (int retries = 0;;) {
        g_auto(HttpResponse) response = {0};
        g_autoptr(GError) fault = NULL;
        bool answered = post(self, call, adjusted, &response, &fault);
        if (answered && response.status / 100 == 2) {
            unsigned sent = adjusted;
            json_object *answer = read_answer(self, call, response.body, &adjusted, &fault);
            /* Only now, since a refusal may name a parameter and yet be about something else. */
            atomic_fetch_or(&self->adjusted, adjusted);
            if (!answer && call->retry && adjusted != sent)
                continue;
            if (!answer)
                g_propagate_error(error, g_steal_pointer(&fault));
            return answer;
        }
        if (answered && adjust(self, &response, &adjusted))
            continue;
        if (answered)
            describe_refusal(self, &response, &fault);
        bool passing = answered ? may_pass(&response)
                                : error_is(fault, SB_ERROR_UNAVAILABLE) || error_is(fault, SB_ERROR_BROKEN);
        if (!passing || !call->retry || retries == MAX_RETRIES ||
            !wait_to_retry(call, answered ? pause_after(&response, retries)
                                          : backoff_seconds(RETRY_BACKOFF, retries))) {
            *ailing = passing || error_is(fault, SB_ERROR_TIMEOUT);
            g_propagate_error(error, g_steal_pointer(&fault));
            return NULL;
        }
        retries++;
    }
}

json_object *llm_call(Llm *self, const LlmCall *call, GError **error) {
    if (self->skips_failing && !breaker_admits(&self->breaker, g_get_monotonic_time(), call->deadline)) {
        fail(error, SB_ERROR_UNAVAILABLE, "the LLM keeps failing, so it is skipped for now");
        return NULL;
    }
    bool ailing = false;
    json_object *answer = converse(self, call, &ailing, error);
    if (!self->skips_failing || cancel_requested(call->cancel))
        return answer;
    double pause = breaker_record(&self->breaker, g_get_monotonic_time(), ailing);
    if (pause > 0)
        log_warn("the LLM keeps failing, so it is not asked for the next %.0f s", pause);
    return answer;
}

struct LlmCache {
    pthread_mutex_t lock;
    Llm *llm; /* for the options last seen; or NULL */
};

LlmCache *llm_cache_new(void) {
    LlmCache *self = g_new0(LlmCache, 1);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void llm_cache_free(LlmCache *self) {
    g_clear_pointer(&self->llm, llm_unref);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

Llm *llm_cache_get(LlmCache *self, const LlmOptions *options) {
    LOCK(&self->lock);
    if (!self->llm || !llm_has_options(self->llm, options)) {
        g_clear_pointer(&self->llm, llm_unref);
        self->llm = llm_new(options);
        self->llm->skips_failing = true;
    }
    return llm_ref(self->llm);
}
