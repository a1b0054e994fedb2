#include "encoder/safetensors.h"
#include "support/scratch.h"

#include <string.h>
#include <unistd.h>

#define TENSOR(dtype, shape, offsets) \
    "{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"
#define ONE(dtype, shape, offsets) "{\"t\":" TENSOR(dtype, shape, offsets) "}"

static GString *file_of(const char *header, const void *data, size_t size) {
    guint64 length = strlen(header);
    GString *file = g_string_new_len((const char *)&length, sizeof length);
    return g_string_append_len(g_string_append(file, header), data, (gssize)size);
}

typedef struct {
    const char *name, *header, *complaint;
} BadCase;

static const BadCase bad_cases[] = {
    /* each is followed by eight bytes of data */
    {"not-json", "{\"t\":", "not a JSON object"},
    {"entry-not-object", "{\"t\":null}", "bad type, shape or offsets"},
    {"negative-dimension", ONE("F32", "[-2]", "[0,8]"), "bad type, shape or offsets"},
    {"backward-offsets", ONE("F32", "[2]", "[8,0]"), "bad type, shape or offsets"},
    {"one-offset", ONE("F32", "[2]", "[0]"), "bad type, shape or offsets"},
    {"past-the-end", ONE("F32", "[3]", "[0,12]"), "missing data"},
    {"huge-offset", ONE("F32", "[2]", "[18446744073709551608,18446744073709551616]"), "missing data"},
    {"shape-too-large", ONE("F32", "[4]", "[0,8]"), "shape and size disagree"},
    {"size-wraps-round", ONE("F32", "[4611686018427387906]", "[0,8]"), "shape and size disagree"},
    {"overlap", "{\"a\":" TENSOR("F32", "[2]", "[0,8]") ",\"b\":" TENSOR("F32", "[2]", "[0,8]") "}",
     "missing data"},
    {"spare-bytes", ONE("F32", "[1]", "[0,4]"), "bytes of no tensor"},
    {"metadata-not-text", "{\"__metadata__\":{\"layers\":3}}", "not all text"},
};

static void test_refused(gconstpointer data) {
    const BadCase *c = data;
    g_autoptr(GString) file = file_of(c->header, (float[]){1, 2}, 8);
    g_autoptr(GError) error = NULL;
    g_assert_null(safetensors_from_memory("the file", file->str, file->len, &error));
    g_assert_nonnull(strstr(error->message, c->complaint));
}

static void test_every_cut_is_refused(void) {
    g_autoptr(GString) file = file_of(ONE("F32", "[2]", "[0,8]"), (float[]){1, 2}, 8);
    for (size_t size = 0; size <= file->len; size++) {
        g_autoptr(Safetensors) read = safetensors_from_memory("the file", file->str, size, NULL);
        g_assert_cmpint(read != NULL, ==, size == file->len);
    }
}

static void test_halves(void) {
    const guint16 halves[] = {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x0000, 0x7C00};
    const float expected[] = {1, -2.5F, 65504, 0x1p-24F, 0};
    g_autoptr(GString) file = file_of(ONE("F16", "[6,1]", "[0,12]"), halves, sizeof halves);
    g_autoptr(Safetensors) read = safetensors_from_memory("the file", file->str, file->len, NULL);
    const Tensor *tensor = safetensors_expect(read, "t", 6, 1, NULL);
    float values[6];
    g_assert_true(safetensors_read(read, tensor, 0, 5, values, NULL));
    g_assert_cmpmem(values, sizeof expected, expected, sizeof expected);
    g_assert_false(safetensors_read(read, tensor, 5, 1, values, NULL)); /* infinity */
    g_assert_false(safetensors_read(read, tensor, 6, 1, values, NULL));
}

static void test_cut_while_open(void) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *path = g_build_filename(folder, "model.safetensors", NULL);
    g_autoptr(GString) file = file_of(ONE("F32", "[2]", "[0,8]"), (float[]){1, 2}, 8);
    g_assert_true(g_file_set_contents(path, file->str, (gssize)file->len, NULL));
    g_autoptr(Safetensors) read = safetensors_open(path, NULL);
    g_assert_cmpint(truncate(path, (off_t)file->len - 1), ==, 0);
    g_autoptr(GError) error = NULL;
    g_assert_null(safetensors_read_all(read, safetensors_find(read, "t"), &error));
    g_assert_nonnull(strstr(error->message, "cut off"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(bad_cases); i++) {
        g_autofree char *path = g_strconcat("/safetensors/refused/", bad_cases[i].name, NULL);
        g_test_add_data_func(path, &bad_cases[i], test_refused);
    }
    g_test_add_func("/safetensors/every-cut-is-refused", test_every_cut_is_refused);
    g_test_add_func("/safetensors/halves", test_halves);
    g_test_add_func("/safetensors/cut-while-open", test_cut_while_open);
    return g_test_run();
}
