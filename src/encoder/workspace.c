#include "encoder/workspace.h"

Workspace *workspace_new(void) {
    Workspace *self = g_new0(Workspace, 1);
    self->kernels = kernels_select();
    return self;
}

void workspace_free(Workspace *self) {
    for (size_t i = 0; i < BUFFER_COUNT; i++)
        g_aligned_free(self->buffers[i].data);
    g_free(self);
}

void *workspace_buffer(Workspace *self, Buffer buffer, size_t size) {
    if (size > self->buffers[buffer].size) {
        /* Doubling keeps freed buffers from piling up in the heap; spare pages are never touched. */
        size = (size_t)1 << g_bit_storage(MAX(size, CACHE_LINE) - 1);
        g_aligned_free(self->buffers[buffer].data);
        self->buffers[buffer].data = g_aligned_alloc(1, size, CACHE_LINE);
        self->buffers[buffer].size = size;
    }
    return self->buffers[buffer].data;
}
