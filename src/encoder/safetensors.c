#include "encoder/safetensors.h"

#include "base/json/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN); /* as the format is */

enum { PREFIX_SIZE = 8, MAX_HEADER_SIZE = 1 << 20 };

struct Safetensors {
    char *label;
    int fd; /* -1 when reading from `memory` */
    const char *memory;
    uint64_t size;
    GPtrArray *tensors;
    GHashTable *by_name, *metadata;
};

static bool corrupt(const Safetensors *self, const char *problem, const char *name, GError **error) {
    return fail(error, SB_ERROR_INVALID, "%s is cut off or corrupt: %s%s%.100s", self->label, problem,
                name ? " in tensor " : "", name ? name : "");
}

static bool read_bytes(const Safetensors *self, uint64_t offset, size_t size, void *out, GError **error) {
    if (offset > self->size || size > self->size - offset)
        return corrupt(self, "it ends early", NULL, error);
    if (self->fd < 0) {
        memcpy(out, self->memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(self->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return corrupt(self, "it ends early", NULL, error);
        if (got < 0 && errno != EINTR)
            return fail(error, SB_ERROR_FAILED, "cannot read %s: %s", self->label, g_strerror(errno));
        done += (size_t)MAX(got, 0);
    }
    return true;
}

static size_t value_size(Dtype dtype) {
    return dtype == DTYPE_F16 ? 2 : 4;
}

static bool size_at(json_object *array, size_t index, size_t *size) {
    json_object *number = json_object_array_get_idx(array, index);
    if (!json_object_is_type(number, json_type_int) || json_object_get_int64(number) < 0)
        return false;
    *size = (size_t)json_object_get_int64(number);
    return true;
}

static bool parse_shape(json_object *shape, Tensor *tensor) {
    tensor->rows = tensor->columns = 1;
    for (size_t i = 0; i < json_object_array_length(shape); i++)
        if (!g_size_checked_mul(&tensor->rows, tensor->rows, tensor->columns) ||
            !size_at(shape, i, &tensor->columns))
            return false;
    return true;
}

static bool fills(const Tensor *tensor, size_t bytes) {
    size_t needed = 0;
    return g_size_checked_mul(&needed, tensor->rows, tensor->columns) &&
           g_size_checked_mul(&needed, needed, value_size(tensor->dtype)) && needed == bytes;
}

/* `unclaimed` is the data that no tensor has accounted for yet. It keeps tensors that overlap from making a
 * small file stand for a huge model. */
static bool add_tensor(Safetensors *self, const char *name, json_object *entry, uint64_t data_start,
                       uint64_t *unclaimed, GError **error) {
    const char *dtype = json_string(entry, "dtype");
    json_object *shape = json_member(entry, "shape", json_type_array);
    json_object *offsets = json_member(entry, "data_offsets", json_type_array);
    Tensor tensor = {.dtype = DTYPE_OTHER};
    size_t begin = 0, end = 0;
    if (!dtype || !shape || !offsets || !parse_shape(shape, &tensor) || !size_at(offsets, 0, &begin) ||
        !size_at(offsets, 1, &end) || begin > end)
        return corrupt(self, "bad type, shape or offsets", name, error);
    if (end > self->size - data_start || end - begin > *unclaimed)
        return corrupt(self, "missing data", name, error);
    if (g_str_equal(dtype, "F32") || g_str_equal(dtype, "F16"))
        tensor.dtype = g_str_equal(dtype, "F32") ? DTYPE_F32 : DTYPE_F16;
    if (tensor.dtype != DTYPE_OTHER && !fills(&tensor, end - begin))
        return corrupt(self, "shape and size disagree", name, error);

    *unclaimed -= end - begin;
    char *key = g_strdup(name);
    tensor.name = key;
    tensor.offset = data_start + begin;
    Tensor *kept = g_memdup2(&tensor, sizeof tensor);
    g_ptr_array_add(self->tensors, kept);
    g_hash_table_insert(self->by_name, key, kept);
    return true;
}

static bool add_metadata(Safetensors *self, json_object *entry, GError **error) {
    if (!json_object_is_type(entry, json_type_object))
        return corrupt(self, "its metadata is not an object", NULL, error);
    json_object_iter it;
    json_object_object_foreachC(entry, it) {
        if (!json_object_is_type(it.val, json_type_string))
            return corrupt(self, "its metadata is not all text", NULL, error);
        g_hash_table_insert(self->metadata, g_strdup(it.key), g_strdup(json_object_get_string(it.val)));
    }
    return true;
}

static bool read_header(Safetensors *self, GError **error) {
    uint64_t size = 0;
    if (!read_bytes(self, 0, PREFIX_SIZE, &size, error))
        return false;
    if (size == 0 || size > MAX_HEADER_SIZE)
        return corrupt(self, "it has no safetensors header", NULL, error);
    g_autofree char *text = g_malloc0(size + 1);
    if (!read_bytes(self, PREFIX_SIZE, size, text, error))
        return false;
    g_autoptr(json_object) header = json_parse_object(text, size, NULL);
    if (!header)
        return corrupt(self, "its header is not a JSON object", NULL, error);

    uint64_t data_start = PREFIX_SIZE + size, unclaimed = self->size - data_start;
    json_object_iter it;
    json_object_object_foreachC(header, it) {
        bool added = g_str_equal(it.key, "__metadata__")
                         ? add_metadata(self, it.val, error)
                         : add_tensor(self, it.key, it.val, data_start, &unclaimed, error);
        if (!added)
            return false;
    }
    return unclaimed == 0 || corrupt(self, "it holds bytes of no tensor", NULL, error);
}

static Safetensors *safetensors_new(const char *label) {
    Safetensors *self = g_new0(Safetensors, 1);
    self->label = g_strdup(label);
    self->fd = -1;
    self->tensors = g_ptr_array_new_with_free_func(g_free);
    self->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->metadata = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return self;
}

Safetensors *safetensors_open(const char *path, GError **error) {
    g_autoptr(Safetensors) self = safetensors_new(path);
    struct stat status;
    self->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (self->fd < 0 || fstat(self->fd, &status) != 0) {
        fail(error, SB_ERROR_FAILED, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    self->size = (uint64_t)status.st_size;
    return read_header(self, error) ? g_steal_pointer(&self) : NULL;
}

Safetensors *safetensors_from_memory(const char *label, const void *data, size_t size, GError **error) {
    g_autoptr(Safetensors) self = safetensors_new(label);
    self->memory = data;
    self->size = size;
    return read_header(self, error) ? g_steal_pointer(&self) : NULL;
}

void safetensors_free(Safetensors *self) {
    if (self->fd >= 0)
        close(self->fd);
    g_hash_table_unref(self->metadata);
    g_hash_table_unref(self->by_name);
    g_ptr_array_unref(self->tensors);
    g_free(self->label);
    g_free(self);
}

size_t safetensors_count(const Safetensors *self) {
    return self->tensors->len;
}

const Tensor *safetensors_at(const Safetensors *self, size_t index) {
    return self->tensors->pdata[index];
}

const Tensor *safetensors_find(const Safetensors *self, const char *name) {
    return g_hash_table_lookup(self->by_name, name);
}

const Tensor *safetensors_expect(const Safetensors *self, const char *name, size_t rows, size_t columns,
                                 GError **error) {
    const Tensor *tensor = safetensors_find(self, name);
    if (tensor && tensor->rows == rows && tensor->columns == columns)
        return tensor;
    fail(error, SB_ERROR_INVALID, "%s has no tensor %s of %zu by %zu", self->label, name, rows, columns);
    return NULL;
}

GHashTable *safetensors_metadata(const Safetensors *self) {
    return self->metadata;
}

/* Widens `count` halves at the start of `values` in place, from the back. Moving the bits up and scaling by
 * 2^112 mends the exponent's bias, for subnormals too. */
static void widen_halves(float *values, size_t count) {
    for (size_t i = count; i-- > 0;) {
        uint16_t half = 0;
        memcpy(&half, (const char *)values + 2 * i, sizeof half);
        uint32_t bits = (half & 0x8000U) << 16 | (half & 0x7FFFU) << 13;
        if ((half & 0x7C00) == 0x7C00)
            bits |= 0x7F800000; /* infinity or NaN */
        float value = 0;
        memcpy(&value, &bits, sizeof value);
        values[i] = value * 0x1p112F;
    }
}

/* Adding one to an exponent that is all ones carries into the sign. Eight at a time, to be vectorised. */
__attribute__((no_sanitize("thread"))) static bool all_finite(const float *values, size_t count) {
    typedef uint32_t Bits __attribute__((may_alias));
    typedef uint32_t Eight __attribute__((vector_size(32), aligned(4), may_alias));
    Eight carries = {0};
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        carries |= (*(const Eight *)(values + i) & 0x7F800000) + 0x00800000;
    uint32_t carry = 0;
    for (; i < count; i++)
        carry |= (*(const Bits *)(values + i) & 0x7F800000) + 0x00800000;
    for (size_t lane = 0; lane < 8; lane++)
        carry |= carries[lane];
    return carry >> 31 == 0;
}

static bool check_floats(const Safetensors *self, const Tensor *tensor, GError **error) {
    return tensor->dtype != DTYPE_OTHER ||
           fail(error, SB_ERROR_INVALID, "%s: tensor %s is neither F32 nor F16", self->label, tensor->name);
}

bool safetensors_read(const Safetensors *self, const Tensor *tensor, size_t first, size_t rows, float *out,
                      GError **error) {
    if (!check_floats(self, tensor, error))
        return false;
    if (first > tensor->rows || rows > tensor->rows - first)
        return corrupt(self, "too few rows", tensor->name, error);
    size_t count = rows * tensor->columns, size = value_size(tensor->dtype);
    if (!read_bytes(self, tensor->offset + first * tensor->columns * size, count * size, out, error))
        return false;
    if (tensor->dtype == DTYPE_F16)
        widen_halves(out, count);
    return all_finite(out, count) || corrupt(self, "a value that is not finite", tensor->name, error);
}

float *safetensors_read_all(const Safetensors *self, const Tensor *tensor, GError **error) {
    if (!check_floats(self, tensor, error))
        return NULL;
    g_autofree float *values = g_new(float, MAX(tensor->rows * tensor->columns, 1));
    return safetensors_read(self, tensor, 0, tensor->rows, values, error) ? g_steal_pointer(&values) : NULL;
}
