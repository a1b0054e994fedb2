#include "encoder/kernels/linear.h"

#include <math.h>
#include <string.h>

enum {
    LOAD_ROWS = 32, /* few enough to stay in the cache between being read, adapted and quantised */
    SAMPLE_ROWS = 32,
};

/* One of the layers that are stacked. */
typedef struct {
    WeightReader weight, bias;
} Part;

static void part_free(gpointer data) {
    Part *part = data;
    weight_reader_clear(&part->weight);
    weight_reader_clear(&part->bias);
    g_free(part);
}

static GPtrArray *open_parts(const Weights *weights, const char *const *names, size_t inputs, size_t outputs,
                             GError **error) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(part_free);
    for (; *names; names++) {
        g_autofree char *weight = g_strconcat(*names, ".weight", NULL);
        g_autofree char *bias = g_strconcat(*names, ".bias", NULL);
        Part *part = g_new0(Part, 1);
        g_ptr_array_add(parts, part);
        if (!weight_reader_open(&part->weight, weights, weight, outputs, inputs, error) ||
            !weight_reader_open(&part->bias, weights, bias, 1, outputs, error))
            return NULL;
    }
    return g_steal_pointer(&parts);
}

/* BERT has a few inputs that are always huge, and have tiny weights. Left alone they use up the range of
 * every token, so the gains share each input's size evenly between it and its weights. On MiniLM this halves
 * the worst distance from the float model. */
static bool set_gains(Linear *self, const GPtrArray *parts, const float *sizes, GError **error) {
    g_autofree float *row = g_new(float, self->inputs);
    g_autofree float *squares = g_new0(float, self->inputs);
    for (guint p = 0; p < parts->len; p++) {
        const WeightReader *weight = &((const Part *)parts->pdata[p])->weight;
        for (size_t sample = 0; sample < SAMPLE_ROWS; sample++) {
            if (!weight_reader_read(weight, sample * weight->base->rows / SAMPLE_ROWS, 1, row, error))
                return false;
            for (size_t i = 0; i < self->inputs; i++)
                squares[i] += row[i] * row[i];
        }
    }
    for (size_t i = 0; i < self->inputs; i++) {
        float weight_size = sqrtf(squares[i] / (float)(parts->len * SAMPLE_ROWS));
        float input_size = fabsf(sizes[i]);
        self->gains[i] = sqrtf(CLAMP(weight_size, 1e-4F, 1e4F) / CLAMP(input_size, 1e-2F, 1e4F));
    }
    return true;
}

/* Kernels.quantize_weights, as finely as the kernels' sums allow. */
static float quantize_row(const Kernels *kernels, const float *row, const float *factors, size_t inputs,
                          int8_t *out, float *sum) {
    for (int limit = INT8_MAX;;) {
        float scale = kernels->quantize_weights(row, factors, inputs, limit, out, sum);
        int weight = kernels->narrow_sums ? narrow_weight(out, inputs) : 0;
        if (weight <= MAX_NARROW_WEIGHT)
            return scale;
        limit = limit * MAX_NARROW_WEIGHT / weight;
    }
}

/* Fills the part's outputs, which start at `first`. */
static bool quantize_part(Linear *self, const Part *part, size_t first, const float *inverse_gains,
                          Workspace *workspace, GError **error) {
    G_STATIC_ASSERT(KERNEL_BLOCK % LOAD_ROWS == 0);
    const Kernels *kernels = workspace->kernels;
    size_t inputs = self->inputs;
    float *rows = workspace_buffer(workspace, BUFFER_WIDE, LOAD_ROWS * inputs * sizeof(float));
    int8_t *quantized = workspace_buffer(workspace, BUFFER_QUANTIZED, inputs);
    for (size_t top = 0; top < part->weight.base->rows; top += LOAD_ROWS) {
        if (!weight_reader_read(&part->weight, top, LOAD_ROWS, rows, error))
            return false;
        for (size_t row = 0; row < LOAD_ROWS; row++) {
            size_t output = first + top + row;
            float sum = 0;
            float scale = quantize_row(kernels, rows + row * inputs, inverse_gains, inputs, quantized, &sum);
            self->channels.scale[output] = scale;
            self->channels.sum[output] = sum * scale;
            for (size_t i = 0; i < inputs; i += 4)
                memcpy(self->packed + packed_place(output, i, inputs), quantized + i, 4);
        }
    }
    return weight_reader_read(&part->bias, 0, 1, self->channels.bias + first, error);
}

size_t linear_size(size_t inputs, size_t outputs) {
    return (inputs + 3 * outputs) * sizeof(float) + inputs * outputs;
}

Linear linear_at(void *memory, size_t inputs, size_t outputs) {
    float *gains = memory, *scale = gains + inputs;
    return (Linear){inputs,
                    outputs,
                    gains,
                    (int8_t *)(scale + 3 * outputs),
                    {scale, scale + outputs, scale + 2 * outputs}};
}

bool linear_load(Linear *self, const Weights *weights, const char *const *names, const float *sizes,
                 Workspace *workspace, GError **error) {
    size_t inputs = self->inputs, outputs = self->outputs / g_strv_length((char **)names);
    g_autoptr(GPtrArray) parts = open_parts(weights, names, inputs, outputs, error);
    if (!parts)
        return false;
    for (size_t i = 0; i < inputs; i++)
        self->gains[i] = 1;
    if (sizes && !set_gains(self, parts, sizes, error))
        return false;

    g_autofree float *inverse_gains = g_new(float, inputs);
    for (size_t i = 0; i < inputs; i++)
        inverse_gains[i] = 1 / self->gains[i];
    for (guint p = 0; p < parts->len; p++)
        if (!quantize_part(self, parts->pdata[p], p * outputs, inverse_gains, workspace, error))
            return false;
    return true;
}

void linear_apply(const Linear *self, const float *in, size_t rows, bool gelu, float *out,
                  Workspace *workspace) {
    const Kernels *kernels = workspace->kernels;
    size_t inputs = self->inputs, outputs = self->outputs;
    uint8_t *quantized = workspace_buffer(workspace, BUFFER_QUANTIZED, LINEAR_MAX_ROWS * inputs);
    for (size_t top = 0; top < rows; top += LINEAR_MAX_ROWS) {
        size_t tile = MIN(rows - top, LINEAR_MAX_ROWS);
        Range ranges[LINEAR_MAX_ROWS];
        for (size_t i = 0; i < tile; i++)
            ranges[i] =
                kernels->quantize(in + (top + i) * inputs, self->gains, inputs, quantized + i * inputs);
        kernels->multiply(&(Product){quantized, ranges, self->packed, self->channels, tile, inputs, outputs,
                                     gelu, out + top * outputs});
    }
}
