#include "llm/shared_client.h"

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
    }
    return llm_ref(self->llm);
}
