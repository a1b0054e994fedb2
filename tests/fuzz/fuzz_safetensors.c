/* Any bytes as a safetensors file. What is accepted can be read in full, and is finite. */
#include "encoder/safetensors.h"
#include "fuzz.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Safetensors) file = safetensors_from_memory("input", data, size, &error);
    g_assert_true(!file != !error);
    for (size_t t = 0; file && t < safetensors_count(file); t++) {
        const Tensor *tensor = safetensors_at(file, t);
        g_autofree float *values = safetensors_read_all(file, tensor, NULL);
        for (size_t i = 0; values && i < tensor->rows * tensor->columns; i++)
            g_assert_true(i < size && isfinite(values[i]));
    }
    return 0;
}
