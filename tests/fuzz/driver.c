/* Runs a fuzz target as a quick test: each seed of a folder, then seeded mutations of it. */
#include "fuzz/fuzz.h"

#include "base/platform.h"

#include <glib.h>
#include <stdio.h>

#define MUTANTS_PER_SEED 300

static void run(const GString *input) {
    /* An exact copy, so that AddressSanitizer sees a read past the end. */
    g_autofree uint8_t *exact = input->len ? g_memdup2(input->str, input->len) : g_malloc(1);
    LLVMFuzzerTestOneInput(exact, input->len);
}

static void mutate(GString *input, GRand *random) {
    static const char notable[] = "{}[]\",:\\\r\n $-.09e/*\xff\xc3";
    if (!input->len)
        return;
    int at = g_rand_int_range(random, 0, (int)input->len);
    int size = g_rand_int_range(random, 1, MIN((int)input->len - at, 16) + 1);
    switch (g_rand_int_range(random, 0, 5)) {
    case 0:
        input->str[at] = (char)g_rand_int(random);
        break;
    case 1:
        g_string_insert_c(input, at, notable[g_rand_int_range(random, 0, sizeof notable)]);
        break;
    case 2:
        g_string_erase(input, at, size);
        break;
    case 3:
        g_string_insert_len(input, g_rand_int_range(random, 0, (int)input->len), input->str + at, size);
        break;
    default:
        g_string_truncate(input, at);
    }
}

int main(int argc, char **argv) {
    platform_init();
    g_assert_cmpint(argc, ==, 2);
    g_autoptr(GDir) folder = g_dir_open(argv[1], 0, NULL);
    g_assert_nonnull(folder);
    int seeds = 0;
    for (const char *name; (name = g_dir_read_name(folder)); seeds++) {
        g_autofree char *path = g_build_filename(argv[1], name, NULL);
        g_autofree char *seed = NULL;
        size_t size = 0;
        g_assert_true(g_file_get_contents(path, &seed, &size, NULL));
        g_autoptr(GRand) random = g_rand_new_with_seed(g_str_hash(name));
        for (int i = 0; i <= MUTANTS_PER_SEED; i++) {
            g_autoptr(GString) input = g_string_new_len(seed, (gssize)size);
            for (int edits = i ? 1 + i % 3 : 0; edits > 0; edits--)
                mutate(input, random);
            run(input);
        }
    }
    g_assert_cmpint(seeds, >, 0);
    printf("%d seeds, %d mutants each\n", seeds, MUTANTS_PER_SEED);
    return 0;
}
