/* safetensors.h: reads the safetensors format, trusting nothing in the file.
 *
 * A file is read with pread() and not mapped: its pages then never count against our memory, and a file
 * that is cut short under us gives an error and not SIGBUS.
 * Ownership: tensors and metadata live as long as the Safetensors.
 * Threads:   immutable. */
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef struct Safetensors Safetensors;

typedef enum { DTYPE_F32, DTYPE_F16, DTYPE_OTHER } Dtype;

typedef struct {
    const char *name;
    Dtype dtype;
    size_t rows, columns; /* `columns` is the last dimension, and `rows` the product of the others */
    uint64_t offset;      /* from the start of the file */
} Tensor;

Safetensors *safetensors_open(const char *path, GError **error);
/* Borrows `data`. `label` names it in errors. */
Safetensors *safetensors_from_memory(const char *label, const void *data, size_t size, GError **error);
void safetensors_free(Safetensors *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Safetensors, safetensors_free)

size_t safetensors_count(const Safetensors *self);
const Tensor *safetensors_at(const Safetensors *self, size_t index);
const Tensor *safetensors_find(const Safetensors *self, const char *name); /* NULL if absent */
/* As safetensors_find(), but a missing tensor or another shape is an error. */
const Tensor *safetensors_expect(const Safetensors *self, const char *name, size_t rows, size_t columns,
                                 GError **error);
/* Key to value. The caller may take a reference. */
GHashTable *safetensors_metadata(const Safetensors *self);

/* Reads `rows` rows, from row `first`, as floats. A value that is not finite is an error. */
bool safetensors_read(const Safetensors *self, const Tensor *tensor, size_t first, size_t rows, float *out,
                      GError **error);
/* The whole tensor, for g_free(). */
float *safetensors_read_all(const Safetensors *self, const Tensor *tensor, GError **error);
