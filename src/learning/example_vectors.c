#include "learning/example_vectors.h"

#include "catalog/dense.h"

#include <math.h>

/* The mean is taken as if over this many more zero vectors, or a lone example would be its own mean. */
#define MEAN_PADDING 20.0F

ExampleVectors example_vectors_new(void) {
    return (ExampleVectors){.values = g_byte_array_new(),
                            .steps = g_array_new(FALSE, FALSE, sizeof(float)),
                            .sums = g_array_new(FALSE, FALSE, sizeof(float))};
}

ExampleVectors example_vectors_copy(const ExampleVectors *self) {
    return (ExampleVectors){self->width,
                            g_byte_array_append(g_byte_array_new(), self->values->data, self->values->len),
                            g_array_copy(self->steps), g_array_copy(self->sums), self->total};
}

void example_vectors_clear(ExampleVectors *self) {
    g_byte_array_unref(self->values);
    g_array_unref(self->steps);
    g_array_unref(self->sums);
}

bool example_vectors_accepts(const ExampleVectors *self, Vector vector) {
    return vector.width && vector.width == (self->width ? self->width : dense_padded(vector.width));
}

Vector example_vectors_vector(const ExampleVectors *self, size_t index) {
    return (Vector){(const int8_t *)self->values->data + index * self->width, self->width,
                    g_array_index(self->steps, float, index)};
}

static float *plain_cosines(const ExampleVectors *self, Vector vector, float *sum) {
    size_t count = self->steps->len;
    g_autofree int32_t *products = g_new(int32_t, count + 1);
    dense_products(vector.values, (const int8_t *)self->values->data, count, self->width, products);
    float *cosines = g_new0(float, count + 1);
    *sum = 0;
    for (size_t i = 0; i < count; i++) {
        cosines[i] = (float)products[i] * vector.step * g_array_index(self->steps, float, i);
        *sum += cosines[i];
    }
    return cosines;
}

void example_vectors_add(ExampleVectors *self, Vector vector) {
    self->width = vector.width;
    float sum = 0;
    g_autofree float *cosines = plain_cosines(self, vector, &sum);
    for (guint i = 0; i < self->sums->len; i++)
        g_array_index(self->sums, float, i) += cosines[i];
    self->total += 2 * sum + 1;
    sum += 1; /* its cosine with itself */
    g_byte_array_append(self->values, (const guint8 *)vector.values, vector.width);
    g_array_append_val(self->steps, vector.step);
    g_array_append_val(self->sums, sum);
}

float *example_vectors_measure(const ExampleVectors *self, Vector vector) {
    float sum = 0;
    float *cosines = plain_cosines(self, vector, &sum);
    float share = 1 / ((float)self->steps->len + MEAN_PADDING);
    float mean_squared = self->total * share * share;
    float text_by_mean = sum * share;
    float text_squared = 1 - 2 * text_by_mean + mean_squared;
    for (guint i = 0; i < self->steps->len; i++) {
        float other_by_mean = g_array_index(self->sums, float, i) * share;
        float product = cosines[i] - text_by_mean - other_by_mean + mean_squared;
        float squares = text_squared * (1 - 2 * other_by_mean + mean_squared);
        cosines[i] = product > 0 && squares > 0 ? MIN(product / sqrtf(squares), 1) : 0;
    }
    return cosines;
}
