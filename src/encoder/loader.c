#include "encoder/loader.h"

#include "base/backoff.h"
#include "base/embedded.h"
#include "base/log.h"
#include "base/platform.h"
#include "encoder/digest.h"
#include "encoder/download.h"

#define RETRY_BACKOFF ((Backoff){2, 300})

struct Models {
    char *folder; /* NULL: the cache */
    bool progress;
    void (*changed)(void *data);
    void *data;
    Cancel cancel;
    pthread_t loader;
    bool has_loader;

    /* The loader's alone until the state is READY, and immutable from then on. */
    CoreLimiter *cores;
    Tokenizer *tokenizer;
    Network *retrieval;
    ModelSet set;

    atomic_bool downloading;
    _Atomic ModelsState state; /* written under the lock */
    pthread_mutex_t lock;
    pthread_cond_t settled;
    char *cause; /* guarded by the lock */
};

/* Names the contents of a model's folder, whatever its path. */
static char *folder_digest(const char *folder, GError **error) {
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < MODEL_FILE_COUNT; i++) {
        g_autofree char *path = g_build_filename(folder, pinned_model.files[i].name, NULL);
        g_autofree char *digest = digest_file(path, error);
        if (!digest)
            return NULL;
        g_string_append(all, digest);
    }
    return g_strdup(all->str);
}

static Tokenizer *load_tokenizer(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, pinned_model.files[MODEL_VOCABULARY].name, NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return NULL;
    Tokenizer *tokenizer = tokenizer_new(text, size, error);
    if (!tokenizer)
        g_prefix_error(error, "%s: ", path);
    return tokenizer;
}

static void unload(Models *self) {
    g_clear_pointer(&self->retrieval, network_free);
    g_clear_pointer(&self->tokenizer, tokenizer_free);
}

static bool load_folder(Models *self, const char *folder, bool adapt, GError **error) {
    g_autofree char *digest = folder_digest(folder, error);
    self->tokenizer = digest ? load_tokenizer(folder, error) : NULL;
    if (!self->tokenizer)
        return false;
    g_autofree char *both = g_strconcat(digest, "+", adapt ? ADAPTER_DIGEST : "", NULL);
    NetworkSource retrieval = {.folder = folder, .digest = both, .cached = true};
    if (adapt)
        retrieval.adapter = embedded_file("/models/retrieval.safetensors", &retrieval.adapter_size);
    self->retrieval = network_load(&retrieval, self->cores, error);
    if (!self->retrieval)
        return false;
    if (tokenizer_size(self->tokenizer) > network_vocabulary_size(self->retrieval))
        return fail(error, SB_ERROR_INVALID, "%s: vocab.txt has more pieces than the model has", folder);
    return true;
}

/* A folder with the base model's config or weights is taken to be a copy of it, so that damage to the other
 * files is an error and does not pass for another model. */
static bool load_local(Models *self, GError **error) {
    bool pinned = download_verify_file(&pinned_model.files[MODEL_CONFIG], self->folder, NULL) ||
                  download_verify_file(&pinned_model.files[MODEL_WEIGHTS], self->folder, NULL);
    if ((pinned && !download_verify(&pinned_model, self->folder, error)) ||
        !load_folder(self, self->folder, pinned, error)) {
        g_prefix_error(error, "the model folder is unusable ('switchboard model fetch DIR' fills one): ");
        return false;
    }
    if (!pinned)
        log_warn("%s is not %s, so search runs without the tuned encoder and the local judge", self->folder,
                 pinned_model.repository);
    return true;
}

static bool load_cached(Models *self, GError **error) {
    g_autofree char *folder = download_cache_folder(&pinned_model);
    if (!download_verify(&pinned_model, folder, NULL)) {
        self->downloading = true;
        if (!download_model(&pinned_model, folder, self->progress, &self->cancel, error))
            return false;
    }
    if (load_folder(self, folder, true, error))
        return true;
    download_distrust(&pinned_model, folder);
    return false;
}

/* `cause` is NULL on success. */
static void settle(Models *self, const char *cause) {
    LOCK(&self->lock);
    if (cause && g_strcmp0(cause, self->cause) != 0)
        log_warn("no model, so search uses keywords alone: %s", cause);
    g_free(self->cause);
    self->cause = g_strdup(cause);
    self->state = cause ? MODELS_FAILED : MODELS_READY;
    self->downloading = false;
    pthread_cond_broadcast(&self->settled);
}

static void *load_until_ready(void *data) {
    Models *self = data;
    for (guint retries = 0;; retries++) {
        g_autoptr(GError) error = NULL;
        bool loaded = self->folder ? load_local(self, &error) : load_cached(self, &error);
        if (cancel_requested(&self->cancel))
            return NULL;
        if (loaded)
            self->set = (ModelSet){self->tokenizer, self->retrieval};
        else
            unload(self);
        settle(self, loaded ? NULL : error->message);
        if (self->changed)
            self->changed(self->data);
        platform_trim_memory();
        if (loaded || !cancel_sleep(&self->cancel, deadline_in(backoff_seconds(RETRY_BACKOFF, retries))))
            return NULL;
    }
}

Models *models_new(const ModelsOptions *options) {
    Models *self = g_new0(Models, 1);
    self->folder = g_strdup(options->folder);
    self->progress = options->progress;
    self->changed = options->changed;
    self->data = options->data;
    self->cancel = CANCEL_INIT;
    self->cores = core_limiter_new(g_get_num_processors());
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->settled, NULL);
    g_autoptr(GError) error = NULL;
    self->has_loader = thread_start(&self->loader, load_until_ready, self, &error);
    if (!self->has_loader)
        settle(self, error->message);
    return self;
}

void models_free(Models *self) {
    cancel_request(&self->cancel);
    if (self->has_loader)
        pthread_join(self->loader, NULL);
    unload(self);
    core_limiter_free(self->cores);
    pthread_cond_destroy(&self->settled);
    pthread_mutex_destroy(&self->lock);
    g_free(self->cause);
    g_free(self->folder);
    g_free(self);
}

const ModelSet *models_get(Models *self) {
    return self->state == MODELS_READY ? &self->set : NULL;
}

const ModelSet *models_wait(Models *self, Deadline deadline) {
    LOCK(&self->lock);
    while (self->state == MODELS_LOADING)
        if (!cond_wait_until(&self->settled, &self->lock, deadline))
            break;
    return models_get(self);
}

const ModelSet *models_wait_for_load(Models *self, Deadline deadline) {
    while (self->state == MODELS_LOADING && !models_downloading(self) && !deadline_passed(deadline))
        models_wait(self, MIN(deadline, deadline_in(0.05)));
    return models_get(self);
}

const ModelSet *models_require(Models *self, const char *complaint, GError **error) {
    g_autofree char *cause = NULL;
    if (models_wait(self, NO_DEADLINE) || models_state(self, &cause) == MODELS_READY)
        return &self->set;
    fail(error, SB_ERROR_FAILED, "%s: %s", complaint, cause);
    return NULL;
}

ModelsState models_state(Models *self, char **cause) {
    LOCK(&self->lock);
    if (cause && self->state == MODELS_FAILED)
        *cause = g_strdup(self->cause);
    return self->state;
}

bool models_downloading(Models *self) {
    return self->state == MODELS_LOADING && self->downloading;
}
