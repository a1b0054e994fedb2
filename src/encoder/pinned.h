/* pinned.h: the one base model that the adapter was trained on. */
#pragma once
#include <stdint.h>

typedef enum { MODEL_CONFIG, MODEL_VOCABULARY, MODEL_WEIGHTS, MODEL_FILE_COUNT } ModelFile;

typedef struct {
    const char *name, *sha256;
    int64_t size;
} PinnedFile;

typedef struct {
    const char *repository, *revision;
    PinnedFile files[MODEL_FILE_COUNT];
} PinnedModel;

extern const PinnedModel pinned_model;
