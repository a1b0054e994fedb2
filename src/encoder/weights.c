#include "encoder/weights.h"

#include <string.h>

static bool changes_base(const Weights *self, const char *name) {
    const char *suffix = strrchr(name, '.');
    if (!suffix || !g_strv_contains((const char *[]){".lora_a", ".lora_b", ".delta", NULL}, suffix))
        return false;
    g_autofree char *target = g_strndup(name, (size_t)(suffix - name));
    return safetensors_find(self->base, target) && !g_str_equal(target, WORD_EMBEDDINGS) &&
           !g_str_has_prefix(target, "pooler.");
}

bool weights_check_adapter(const Weights *self, GError **error) {
    for (size_t i = 0; self->adapter && i < safetensors_count(self->adapter); i++) {
        const char *name = safetensors_at(self->adapter, i)->name;
        if (!g_str_has_prefix(name, HEAD_PREFIX) && !g_str_equal(name, SINKS) && !changes_base(self, name))
            return fail(error, SB_ERROR_INVALID,
                        "the adapter's tensor %s changes nothing that can be adapted", name);
    }
    return true;
}

static bool open_lora(WeightReader *self, const Safetensors *adapter, GError **error) {
    g_autofree char *a_name = g_strconcat(self->base->name, ".lora_a", NULL);
    g_autofree char *b_name = g_strconcat(self->base->name, ".lora_b", NULL);
    const Tensor *a = safetensors_find(adapter, a_name), *b = safetensors_find(adapter, b_name);
    if (!a && !b)
        return true;
    self->rank = a ? a->rows : b->columns;
    a = safetensors_expect(adapter, a_name, self->rank, self->base->columns, error);
    b = a ? safetensors_expect(adapter, b_name, self->base->rows, self->rank, error) : NULL;
    self->lora_a = b ? safetensors_read_all(adapter, a, error) : NULL;
    self->lora_b = self->lora_a ? safetensors_read_all(adapter, b, error) : NULL;
    return self->lora_b != NULL;
}

static bool open_delta(WeightReader *self, const Safetensors *adapter, GError **error) {
    g_autofree char *name = g_strconcat(self->base->name, ".delta", NULL);
    if (!safetensors_find(adapter, name))
        return true;
    self->delta = safetensors_expect(adapter, name, self->base->rows, self->base->columns, error);
    return self->delta != NULL;
}

bool weight_reader_open(WeightReader *self, const Weights *weights, const char *name, size_t rows,
                        size_t columns, GError **error) {
    self->weights = weights;
    self->base = safetensors_expect(weights->base, name, rows, columns, error);
    if (!self->base)
        return false;
    return !weights->adapter ||
           (open_lora(self, weights->adapter, error) && open_delta(self, weights->adapter, error));
}

static bool add_delta(const WeightReader *self, size_t first, size_t rows, float *out, GError **error) {
    size_t columns = self->base->columns;
    g_autofree float *change = g_new(float, columns);
    for (size_t row = 0; row < rows; row++) {
        if (!safetensors_read(self->weights->adapter, self->delta, first + row, 1, change, error))
            return false;
        for (size_t i = 0; i < columns; i++)
            out[row * columns + i] += change[i];
    }
    return true;
}

bool weight_reader_read(const WeightReader *self, size_t first, size_t rows, float *out, GError **error) {
    size_t columns = self->base->columns;
    if (!safetensors_read(self->weights->base, self->base, first, rows, out, error))
        return false;
    if (self->rank > 0)
        self->weights->kernels->product((Rows){self->lora_b + first * self->rank, self->rank},
                                        (Rows){self->lora_a, columns}, (Rows){out, columns}, rows, self->rank,
                                        columns, true);
    return !self->delta || add_delta(self, first, rows, out, error);
}

void weight_reader_clear(WeightReader *self) {
    g_free(self->lora_a);
    g_free(self->lora_b);
}

float *weights_read(const Weights *self, const char *name, size_t rows, size_t columns, GError **error) {
    g_auto(WeightReader) reader = {0};
    if (!weight_reader_open(&reader, self, name, rows, columns, error))
        return NULL;
    g_autofree float *values = g_new(float, rows *columns);
    return weight_reader_read(&reader, 0, rows, values, error) ? g_steal_pointer(&values) : NULL;
}
