#include "learning/learning.h"

#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "learning/advised_search.h"
#include "learning/worker.h"

#define LOAD_WAIT_SECONDS 10
#define LAST_WRITE_SECONDS 1

struct Learning {
    Store *store;
    Models *models;
    RerankerCache *cache;
    Worker *worker;
    char *host; /* tells this process's one host from those of others; or NULL */
};

Learning *learning_new(const LearningOptions *options) {
    Learning *self = g_new(Learning, 1);
    *self = (Learning){options->store, options->models, reranker_cache_new(),
                       .host = options->one_host ? random_token(16) : NULL};
    g_autofree char *only = options->only ? tenant_of(options->only, options->config) : NULL;
    self->worker = worker_new(options->store, options->models, self->cache, only);
    return self;
}

void learning_start(Learning *self, const Settings *settings) {
    if (settings->learning)
        worker_start(self->worker);
}

void learning_await(Learning *self) {
    worker_await(self->worker, deadline_in(LOAD_WAIT_SECONDS));
}

bool learning_close(Learning *self) {
    if (!worker_finish(self->worker, deadline_in(LAST_WRITE_SECONDS))) {
        log_warn("the last calls may not be learned from: the store does not answer");
        return false;
    }
    reranker_cache_free(self->cache);
    g_free(self->host);
    g_free(self);
    return true;
}

/* NULL if nothing is learned from this caller. */
static char *tenant_in(const Scope *scope) {
    const Config *config = scope->catalog->config;
    return config->settings.learning ? tenant_of(&scope->caller, config) : NULL;
}

/* Takes `events`. */
static void remember(Learning *self, const Scope *scope, const char *tenant, CallContext context,
                     GPtrArray *events) {
    const Caller *caller = &scope->caller;
    g_autoptr(GString) key = g_string_new("{");
    write_string(key, "project", store_project(self->store));
    write_string(key, "group", tenant_group(tenant));
    write_string(key, "user", caller->user);
    write_string(key, "channel", caller->channel);
    write_string(key, "preset", caller->preset);
    write_string(key, "token", context.token_id);
    write_string(key, "session", context.session);
    write_string(key, "host", self->host);
    for (guint i = 0; i < events->len; i++) {
        LearningEvent *event = events->pdata[i];
        event->tenant = g_strdup(tenant);
        event->keep_text = tenant_group(tenant) ? STATED_NO : scope->catalog->config->settings.keep_requests;
        hash_text(key->str, event->conversation);
    }
    worker_add(self->worker, events);
}

Answer *learning_find(Learning *self, Router *router, const Scope *scope, CallContext context,
                      const Query *query) {
    g_autofree char *tenant = tenant_in(scope);
    if (!tenant)
        return router_find(router, scope, query);
    worker_start(self->worker);
    g_autoptr(Reranker) reranker = reranker_cache_get(self->cache, tenant);
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
    Answer *answer = advised_search(router, scope, query, reranker, self->models, events);
    if (!query->explain)
        remember(self, scope, tenant, context, g_steal_pointer(&events));
    return answer;
}

void learning_called(Learning *self, const Scope *scope, CallContext context, const Tool *tool,
                     bool succeeded) {
    g_autofree char *tenant = tenant_in(scope);
    if (!tenant)
        return;
    worker_start(self->worker);
    LearningEvent *event = g_new(LearningEvent, 1);
    *event = (LearningEvent){.kind = succeeded ? LEARNING_CALL : LEARNING_FAILED_CALL,
                             .tools = g_strdupv((char **)NAMES(tool->id))};
    GPtrArray *events = g_ptr_array_new_with_free_func((GDestroyNotify)learning_event_free);
    g_ptr_array_add(events, event);
    remember(self, scope, tenant, context, events);
}
