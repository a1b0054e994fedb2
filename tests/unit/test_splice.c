/* Edits of one member, in files as people lay them out. */
#include "config/formats/splice.h"
#include "config/jsonc.h"

#include <string.h>

/* In each, s.a gives way to s.new. A NULL `after` means that this is refused. ' stands for ". */
typedef struct {
    const char *name, *before, *after;
} Case;

// clang-format off
static const Case cases[] = {
    {"minified.json", "{'s':{'b':1,'a':{}}}", "{'s':{'b':1,'new': {'x': ['y']}}}"},
    {"comments.json", "\xEF\xBB\xBF{\r\n\t's': { // mine\r\n\t\t/* é, */ 'b': 1,\r\n\t\t'a': {'u': 'http://h'}, // old\r\n\t},\r\n}",
                      "\xEF\xBB\xBF{\r\n\t's': { // mine\r\n\t\t/* é, */ 'b': 1,\r\n\t\t'new': {\r\n\t\t\t'x': ['y']\r\n\t\t},\r\n\t\t// old\r\n\t},\r\n}"},
    {"repeated.json", "{'s':{'a':1,'b':2 /* , */ ,'a':3}}", "{'s':{'new': {'x': ['y']}, 'b':2 /* , */ }}"},
    {"only-a-comment.json", "// none", "// none\n{\n  's': {\n    'new': {\n      'x': ['y']\n    }\n  }\n}\n"},
    {"scattered.toml", "k = 1\n\n[s.a] # old\nargs = [\n 'é', # why\n]\n# env\n[s.a.env]\nT = '''\n[s.b]\n'''\n\n# mine\n[s.b]\n[s.'a'.tools]\nt = 1",
                       "k = 1\n\n[s.new]\nx = ['y']\n\n# mine\n[s.b]\n"},
    {"inline.toml", "[s]\r\na = { c = 'x' }\r\nb.c = 1\r\n", "[s]\r\nb.c = 1\r\n\r\n[s.new]\r\nx = ['y']\r\n"},
    {"dotted.toml", "s.a.c = 1\nk = 2\ns.a.d = 3", "k = 2\n\n[s.new]\nx = ['y']\n"},
    {"one-line.toml", "s = { a = {}, b = {} }\n", NULL},
    {"block.yaml", "# é\ns:\n    a:\n        args:\n        - x\n        text: |\n            b:\n    # mine\n    b: [1,\n      2]\nk: 1",
                   "# é\ns:\n    new:\n      x: ['y']\n    # mine\n    b: [1,\n      2]\nk: 1"},
    {"last.yaml", "\xEF\xBB\xBFs:\r\n  a: {c: 1,\r\n   }", "\xEF\xBB\xBFs:\r\n  new:\r\n    x: ['y']\r\n"},
    {"anchored.yaml", "s:\n  a: {env: &e {K: v}}\n  b: {env: *e}\n", NULL},
    {"flow.yaml", "s: {a: {}, b: {}}\n", NULL},
};
// clang-format on

static void test_replace(gconstpointer data) {
    const Case *c = data;
    g_autoptr(GString) text = g_string_new(c->before);
    g_strdelimit(text->str, "'", '"');
    g_autoptr(GError) error = NULL;
    NewMember member = {span_of("{\"x\":[\"y\"]}"), .before = "a"};
    if (splice_insert(text, c->name, NAMES("s", "new"), &member, &error))
        splice_remove(text, c->name, NAMES("s", "a"), &error);
    g_assert_cmpstr(error ? NULL : g_strdelimit(text->str, "\"", '\''), ==, c->after);
}

/* Any member can be taken out and put back as written, in any order. */
static void test_round_trip(void) {
    const char *const *files = NAMES(
        "f.json", "{\"s\": {\n \"a\": {/* A */}, \"b\": {\"k\": [1,]} // B\n ,\"c\": {},\n \"z\": {},}}",
        "f.toml", "[s.a]\nk = 1 # A\n[t]\n[s.b]\n[s.z]\n[s.c.env]\nk = 2\n[s.a.env]\n", "f.yaml",
        "s:\n  a:\n    k: 1 # A\n  z: {}\n  b: {}\n\n  c:\n  - k: >\n      text\n");
    for (int round = 0; round < 60; round++) {
        const char *name = files[round % 3 * 2], *original = files[round % 3 * 2 + 1];
        g_autoptr(Document) before = document_parse(name, original, strlen(original), NULL);
        g_autoptr(GString) text = g_string_new(original);
        g_autoptr(GRand) random = g_rand_new_with_seed(round);
        for (int step = 0; step < 8; step++) {
            const char *const *keys = NAMES("s", NAMES("a", "b", "c")[g_rand_int_range(random, 0, 3)]);
            g_autofree char *written = splice_written(original, name, keys);
            NewMember member = {span_at(document_root(before), keys), written,
                                NAMES("a", "b", "z")[g_rand_int_range(random, 0, 4)]};
            g_assert_true(splice_remove(text, name, keys, NULL));
            g_assert_true(splice_insert(text, name, keys, &member, NULL));
        }
        g_autoptr(Document) after = document_parse(name, text->str, text->len, NULL);
        g_assert_true(span_means_same(document_root(before), document_root(after)));
        g_assert_nonnull(strstr(text->str, " A"));
    }
}

static void test_items(void) {
    const char *original = "{\"l\": [\n  \"a\" // mine\n]}";
    g_autoptr(GString) text = g_string_new(original);
    for (int twice = 0; twice < 2; twice++)
        g_assert_true(splice_item(text, "f.json", NAMES("l"), "b", true, NULL));
    g_assert_cmpstr(text->str, ==, "{\"l\": [\n  \"b\",\n  \"a\" // mine\n]}");
    g_assert_true(splice_item(text, "f.json", NAMES("l"), "b", false, NULL));
    g_assert_cmpstr(text->str, ==, original);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/splice/", cases[i].name, NULL);
        g_test_add_data_func(path, &cases[i], test_replace);
    }
    g_test_add_func("/splice/round-trip", test_round_trip);
    g_test_add_func("/splice/items", test_items);
    g_test_set_nonfatal_assertions();
    return g_test_run();
}
