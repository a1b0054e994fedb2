/* loader.h: the process's tokenizer and network, downloaded and loaded in the background.
 *
 * States: LOADING -> READY, which is final; or LOADING -> FAILED, which is retried with a growing
 * pause and stays FAILED until an attempt succeeds, so that nobody waits for a retry.
 *
 * Ownership: a ModelSet lives as long as its Models.
 * Threads:   any, but for models_free(). */
#pragma once
#include "base/sync.h"
#include "encoder/network.h"

typedef struct Models Models;

typedef struct {
    const Tokenizer *tokenizer;
    const Network *retrieval; /* the base with models/retrieval.safetensors */
} ModelSet;

typedef enum { MODELS_LOADING, MODELS_READY, MODELS_FAILED } ModelsState;

typedef struct {
    /* A local model, never downloaded to; NULL for the per-user cache. A BERT encoder other than
     * the pinned base is used as it is, with no adapter. */
    const char *folder;
    bool progress; /* draw a download's progress if standard error is a terminal */
    /* Optional. Called on the loading thread once the state is READY, and after each failure. */
    void (*changed)(void *data);
    void *data;
} ModelsOptions;

Models *models_new(const ModelsOptions *options); /* returns at once */
void models_free(Models *self);                   /* cancels a download */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Models, models_free)

/* NULL unless READY. Never blocks. */
const ModelSet *models_get(Models *self);

/* Waits while LOADING, until `deadline` at most. NULL unless READY. */
const ModelSet *models_wait(Models *self, Deadline deadline);

/* The same, but not for a download, also if one begins during the wait. */
const ModelSet *models_wait_for_load(Models *self, Deadline deadline);

/* Waits for as long as LOADING lasts. A failure is an error that reads "<complaint>: <cause>". */
const ModelSet *models_require(Models *self, const char *complaint, GError **error);

/* If FAILED and `cause` is not NULL, it is set to a message for g_free(). */
ModelsState models_state(Models *self, char **cause);

/* Whether LOADING includes a download, and so may last minutes rather than milliseconds. */
bool models_downloading(Models *self);
