#include "eval/cases.h"
#include "support/scratch.h"

#include <math.h>

typedef struct {
    const char *name, *labels, *tools; /* ids, separated by spaces */
    bool clarify, passes;
} Case;

static const Case cases[] = {
    {"required", "\"required\":[\"a\",\"b\"]", "b x a", false, true},
    {"required-missing", "\"required\":[\"a\",\"b\"]", "a", false, false},
    {"forbidden", "\"required\":[\"a\"],\"forbidden\":[\"x\"]", "a x", false, false},
    {"nothing", "\"forbidden\":[\"*\"]", "", true, true},
    {"nothing-but-offered", "\"forbidden\":[\"*\"]", "a", false, false},
    {"one-of-a-group", "\"allow_any_of\":[[\"a\",\"b\"]]", "b", false, true},
    {"two-of-a-group", "\"allow_any_of\":[[\"a\",\"b\"]]", "a b", false, false},
    {"none-of-a-group", "\"allow_any_of\":[[\"a\",\"b\"]]", "x", false, false},
    {"order", "\"order\":[\"a\",\"b\"]", "a x b", false, true},
    {"order-reversed", "\"order\":[\"a\",\"b\"]", "b a", false, false},
    {"clarify", "\"should_clarify\":true", "", true, true},
    {"clarify-but-refused", "\"should_clarify\":true", "", false, false},
};

static GPtrArray *read_case(const char *labels) {
    g_autoptr(Scratch) folder = scratch_new();
    g_autofree char *text =
        g_strdup_printf("\xEF\xBB\xBF// a note\r\n\r\n{\"request\":\"do it\",%s}\r\n", labels);
    g_autofree char *path = scratch_write(folder, "cases.jsonl", text);
    GPtrArray *read = eval_cases_read(path, NULL);
    g_assert_cmpuint(read->len, ==, 1);
    return read;
}

static void test_strict(gconstpointer data) {
    const Case *c = data;
    g_autoptr(GPtrArray) read = read_case(c->labels);
    g_auto(GStrv) tools = g_strsplit(c->tools, " ", -1);
    g_assert_cmpint(eval_passes(read->pdata[0], tools, c->clarify), ==, c->passes);
}

static void test_ranking(void) {
    g_autoptr(GPtrArray) read = read_case("\"required\":[\"a\"],\"allow_any_of\":[[\"b\",\"c\"]]");
    char *const ranking[] = {"c", "b", "a", NULL};
    g_assert_cmpfloat(eval_recall(read->pdata[0], ranking, 2), ==, 0.5);
    g_assert_cmpfloat(eval_recall(read->pdata[0], ranking, 10), ==, 1);
    g_assert_cmpfloat_with_epsilon(eval_ndcg(read->pdata[0], ranking, 5), 1.5 / (1 + 1 / log2(3)), 1e-9);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/eval/strict/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_strict);
    }
    g_test_add_func("/eval/ranking", test_ranking);
    return g_test_run();
}
