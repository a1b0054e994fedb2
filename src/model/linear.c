#include "model/linear.h"

enum { LOAD_ROWS = 32 }; /* few enough to stay in the cache between being read, adapted and quantised */

/* Fills outputs `first` to `first + outputs` of `quantized` and of the channels. */
static bool load_part(Linear *self, const Weights *weights, const char *name, size_t first, size_t outputs,
                      int8_t *quantized, Workspace *workspace, GError **error) {
    g_autofree char *weight_name = g_strconcat(name, ".weight", NULL);
    g_autofree char *bias_name = g_strconcat(name, ".bias", NULL);
    g_auto(WeightReader) weight = {0};
    g_auto(WeightReader) bias = {0};
    if (!weight_reader_open(&weight, weights, weight_name, outputs, self->inputs, error) ||
        !weight_reader_open(&bias, weights, bias_name, 1, outputs, error) ||
        !weight_reader_read(&bias, 0, 1, self->channels.bias + first, error))
        return false;

    float *rows = workspace_buffer(workspace, BUFFER_PRODUCTS, LOAD_ROWS * self->inputs * sizeof(float));
    for (size_t top = 0; top < outputs; top += LOAD_ROWS) {
        if (!weight_reader_read(&weight, top, LOAD_ROWS, rows, error))
            return false;
        for (size_t row = 0; row < LOAD_ROWS; row++) {
            size_t output = first + top + row;
            float sum = 0;
            float scale = workspace->kernels->quantize_weights(rows + row * self->inputs, self->inputs,
                                                               quantized + output * self->inputs, &sum);
            self->channels.scale[output] = scale;
            self->channels.sum[output] = sum * scale;
        }
    }
    return true;
}

bool linear_load(Linear *self, const Weights *weights, const char *const *names, size_t inputs,
                 size_t outputs, Workspace *workspace, GError **error) {
    G_STATIC_ASSERT(KERNEL_BLOCK % LOAD_ROWS == 0);
    size_t parts = g_strv_length((char **)names);
    self->inputs = inputs;
    self->outputs = parts * outputs;
    self->channels.scale = g_new(float, self->outputs);
    self->channels.sum = g_new(float, self->outputs);
    self->channels.bias = g_new(float, self->outputs);
    int8_t *quantized = workspace_buffer(workspace, BUFFER_WIDE, self->outputs * inputs);
    for (size_t i = 0; i < parts; i++)
        if (!load_part(self, weights, names[i], i * outputs, outputs, quantized, workspace, error))
            return false;
    self->packed = matmul_pack(workspace->matmul, quantized, inputs, self->outputs, error);
    return self->packed != NULL;
}

void linear_clear(Linear *self) {
    g_aligned_free(self->packed);
    g_free(self->channels.scale);
    g_free(self->channels.sum);
    g_free(self->channels.bias);
}

bool linear_apply(const Linear *self, const float *in, size_t rows, bool gelu, float *out,
                  Workspace *workspace, GError **error) {
    const Kernels *kernels = workspace->kernels;
    size_t inputs = self->inputs, outputs = self->outputs;
    uint8_t *quantized = workspace_buffer(workspace, BUFFER_QUANTIZED, MATMUL_MAX_ROWS * inputs);
    int32_t *products =
        workspace_buffer(workspace, BUFFER_PRODUCTS, MATMUL_MAX_ROWS * outputs * sizeof(int32_t));
    for (size_t top = 0; top < rows; top += MATMUL_MAX_ROWS) {
        size_t tile = MIN(rows - top, MATMUL_MAX_ROWS);
        Range ranges[MATMUL_MAX_ROWS];
        for (size_t i = 0; i < tile; i++)
            ranges[i] =
                kernels->quantize(in + (top + i) * inputs, inputs, workspace->levels, quantized + i * inputs);
        if (!matmul_run(workspace->matmul, self->packed, inputs, outputs, quantized, tile, products, error))
            return false;
        for (size_t i = 0; i < tile; i++)
            kernels->dequantize(products + i * outputs, outputs, ranges[i], &self->channels, gelu,
                                out + (top + i) * outputs);
    }
    return true;
}
