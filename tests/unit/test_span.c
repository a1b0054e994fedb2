#include "base/bounds.h"
#include "base/json/tree.h"
#include "base/json/writer.h"

#include <string.h>

static Span parse(const char *text) {
    Span value = {0};
    g_assert_true(span_parse(text, strlen(text), &value, NULL));
    return value;
}

static void test_refuses_what_is_not_json(void) {
    static const char *const texts[] = {
        "",    " ",   "{",       "[1,]",      "{\"a\":1,}", "{'a':1}",   "01",    "1.",   "-",        "1e",
        "nul", "NaN", "\"\\x\"", "\"\\u12\"", "\"a\nb\"",   "{\"a\" 1}", "[1 2]", "{} x", "\"\xff\"", "[}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        Span value;
        g_assert_false(span_parse(texts[i], strlen(texts[i]), &value, &error));
        g_assert_error(error, SB_ERROR, SB_ERROR_INVALID);
    }
}

static void test_depth_limit(void) {
    for (size_t depth = MAX_JSON_DEPTH; depth <= MAX_JSON_DEPTH + 1; depth++) {
        g_autofree char *text = g_strnfill(2 * depth, ']');
        memset(text, '[', depth);
        g_autoptr(GError) error = NULL;
        Span value;
        g_assert_cmpint(span_parse(text, 2 * depth, &value, &error), ==, depth == MAX_JSON_DEPTH);
        g_assert_cmpint(error_is(error, SB_ERROR_LIMIT), ==, depth > MAX_JSON_DEPTH);
    }
}

static void test_tokens_are_unchanged(void) {
    g_autoptr(GString) out = g_string_new(NULL);
    write_span(out, NULL,
               parse("{ \"n\" : [ 9007199254740993 , 1e400, -0.10 ],\n \"n\": \"a \\u00e9\\\\\" }"));
    g_assert_cmpstr(out->str, ==, "{\"n\":[9007199254740993,1e400,-0.10],\"n\":\"a \\u00e9\\\\\"}");
}

static void test_last_member_wins_however_it_is_spelt(void) {
    Span object = parse("{\"id\":1,\"x\":{\"id\":2},\"\\u0069d\":3,\"id\\u0000\":4}");
    g_assert_cmpfloat(span_number(span_get(object, "id"), 0), ==, 3);
    g_assert_null(span_get(object, "absent").data);
    g_assert_null(span_get(parse("[\"id\",1]"), "id").data);
}

static void test_strings_are_always_utf8(void) {
    g_autofree char *text = span_string(parse("\"\\ud83d\\ude00 \\ud83d \\u0000 \\/\\t\""));
    g_assert_cmpstr(text, ==, "😀 \uFFFD \uFFFD /\t");
}

static json_object *random_string(GRand *random) {
    static const char *const pieces[] = {"\"", "\\", "\n", "\x01", "é", "😀", " ", "{", "]", ",", ":", "a"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = g_rand_int_range(random, 0, 6); i > 0; i--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return json_object_new_string(text->str);
}

static json_object *random_value(GRand *random, int depth) {
    int kind = depth == 0 ? 0 : g_rand_int_range(random, depth > 4 ? 2 : 0, 5);
    if (kind >= 2)
        return kind == 2   ? random_string(random)
               : kind == 3 ? json_object_new_int((int)g_rand_int(random))
                           : NULL;
    json_object *value = kind == 0 ? json_object_new_object() : json_object_new_array();
    for (int i = g_rand_int_range(random, 0, 5); i > 0; i--) {
        g_autoptr(json_object) key = random_string(random);
        if (kind == 0)
            json_object_object_add(value, json_object_get_string(key), random_value(random, depth + 1));
        else
            json_object_array_add(value, random_value(random, depth + 1));
    }
    return value;
}

static void rewrite(GString *out, const char *key, Span value) {
    SpanType type = span_type(value);
    if (type < SPAN_ARRAY) {
        g_autofree char *text = span_string(value);
        write_string(out, key, text);
        write_span(out, key, text ? (Span){0} : value);
        return;
    }
    (type == SPAN_ARRAY ? write_array : write_object)(out, key);
    for (SpanIter it = span_iter(value); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        rewrite(out, name, it.value);
    }
    (type == SPAN_ARRAY ? write_array_end : write_object_end)(out);
}

static void test_agrees_with_json_c(void) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 2000; i++) {
        g_autoptr(json_object) value = random_value(random, 0);
        g_autoptr(GString) out = g_string_new(NULL);
        rewrite(out, NULL, parse(json_object_to_json_string_ext(value, i % 2 ? JSON_C_TO_STRING_PRETTY : 0)));
        g_autoptr(json_object) again = json_tokener_parse(out->str);
        g_assert_true(json_object_equal(value, again));
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/span/refuses-what-is-not-json", test_refuses_what_is_not_json);
    g_test_add_func("/span/depth-limit", test_depth_limit);
    g_test_add_func("/span/tokens-are-unchanged", test_tokens_are_unchanged);
    g_test_add_func("/span/last-member-wins", test_last_member_wins_however_it_is_spelt);
    g_test_add_func("/span/strings-are-always-utf8", test_strings_are_always_utf8);
    g_test_add_func("/span/agrees-with-json-c", test_agrees_with_json_c);
    return g_test_run();
}
