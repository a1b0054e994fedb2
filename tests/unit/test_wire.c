/* Framing, server-sent events and header values. */
#include "protocol/header_value.h"
#include "protocol/repair.h"
#include "support/streams.h"

#include <stdbool.h>
#include <string.h>

#define LIMIT 40
#define LONG "\"0123456789012345678901234567890123456789\""

typedef struct {
    const char *path;
    char *(*read)(const char *data, size_t size, size_t limit, GRand *cuts);
    const char *stream, *expected;
} Case;

static char *repaired(const char *data, size_t size, size_t limit G_GNUC_UNUSED, GRand *cuts G_GNUC_UNUSED) {
    return g_string_free(json_repair(data, size), FALSE);
}

static const Case cases[] = {
    {"/lines/blank-and-crlf", stream_as_lines, "1\r\n\n \r\n2\n3", "[1][2]"},
    {"/lines/bom", stream_as_lines, "\xEF\xBB\xBF{}\n", "[{}]"},
    {"/lines/noise", stream_as_lines, "ready\n{}\n", "[!][{}]"},
    {"/lines/too-large-id-first", stream_as_lines, "{\"id\":4,\"result\":" LONG "}\n1\n", "[!4][1]"},
    {"/lines/too-large-id-last", stream_as_lines, "{\"result\":" LONG ", \"id\" : \"a b\"}\n", "[!\"a b\"]"},
    {"/lines/inner-id-is-not-the-id", stream_as_lines,
     "{\"a\":{\"id\":1},\"b\":\"\\\",\\\"id\\\":2\",\"c\":" LONG "}\n", "[!]"},
    {"/lines/too-large-request", stream_as_lines, "{\"id\":4,\"params\":" LONG ",\"method\":\"m\"}\n",
     "[!4?]"},
    {"/output/pretty", stream_as_output, "{\r\n \"a\": [\n{}\n]\n}\n1\n", "[{\r\n \"a\": [\n{}\n]\n}][1]"},
    {"/output/brackets-in-a-log", stream_as_output, "[INFO up\n{oops\n{}\n", "[!][!][{}]"},
    {"/output/cut-line-swallows-nothing", stream_as_output, "{\"a\":\"b\n{\n}\n", "[!][{\n}]"},
    {"/output/pretty-and-too-large", stream_as_output,
     "{\n\"a\":\"0123456789012345678901234567890\",\n\"id\":3\n}\n", "[!3]"},
    {"/output/never-closed", stream_as_output, "{\n\"id\":3,\n", "[!3]"},
    {"/output/no-last-newline", stream_as_output, "{\n}", "[{\n}]"},
    {"/repair/non-numbers", repaired, "[NaN,-Infinity,+Inf,-1e+5,\"NaN\",null]",
     "[null,null,null,-1e+5,\"NaN\",null]"},
    {"/repair/strings", repaired, "\"\xE9 \xC3\xA9\t\\x\\u12\\n\xED\xA0\"",
     "\"\uFFFD \xC3\xA9\\u0009\\\\x\\\\u12\\n\uFFFD\uFFFD\""},
    {"/repair/commas", repaired, "{\"a\":[1, ],\"b\":\",]\",}", "{\"a\":[1 ],\"b\":\",]\"}"},
    {"/sse/data-without-its-prefix", stream_as_events, "data: {\n \"a\": 1\n}\n\n",
     "message[{\n \"a\": 1\n}]"},
    {"/sse/line-endings", stream_as_events, "data:1\n\ndata:2\r\rdata:3\r\n\r\n",
     "message[1]message[2]message[3]"},
    {"/sse/data-lines-join", stream_as_events, "data: [1,\ndata:  2]\n\n", "message[[1,\n 2]]"},
    {"/sse/comments-and-empty-data", stream_as_events, ": hi\n\nid: 7\ndata:\n\nretry: 50\n",
     " id=7 retry=50"},
    {"/sse/name-lasts-one-event", stream_as_events, "event: a\ndata:1\n\ndata:2\n\n", "a[1]message[2]"},
    {"/sse/bom", stream_as_events,
     "\xEF\xBB\xBF"
     "data:1\n\n",
     "message[1]"},
    {"/sse/unfinished-event", stream_as_events, "id:1\ndata:1\n\nid:2\ndata:2\n", "message[1] id=1"},
    {"/sse/bad-retry", stream_as_events, "retry: soon\nretry: -1\n\n", ""},
    {"/sse/too-large", stream_as_events, "data:{\"a\":" LONG ",\ndata:\"id\":9}\n\ndata:1\n\n",
     "message[!9]message[1]"},
};

static void test_case(gconstpointer data) {
    const Case *c = data;
    g_autoptr(GRand) cuts = g_rand_new_with_seed(1);
    for (int i = 0; i < 200; i++) {
        g_autofree char *read = c->read(c->stream, strlen(c->stream), LIMIT, i ? cuts : NULL);
        g_assert_cmpstr(read, ==, c->expected);
    }
}

/* Whatever is written as events, in any permitted spelling, is read back. */
static void test_events_round_trip(void) {
    static const char *const endings[] = {"\n", "\r\n", "\r"};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 500; round++) {
        const char *end = endings[round % 3];
        g_autoptr(GString) stream = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);
        for (int events = g_rand_int_range(random, 0, 8); events > 0; events--) {
            guint32 number = g_rand_int(random);
            bool split = g_rand_boolean(random);
            if (g_rand_boolean(random))
                g_string_append_printf(stream, ":data: 0%sother: 0%s", end, end);
            g_string_append_printf(stream, "data:%s[%u%s%s]%s%s", g_rand_boolean(random) ? " " : "", number,
                                   split ? end : "", split ? "data:" : "", end, end);
            g_string_append_printf(expected, "message[[%u%s]]", number, split ? "\n" : "");
        }
        g_autofree char *read = stream_as_events(stream->str, stream->len, LIMIT, random);
        g_assert_cmpstr(read, ==, expected->str);
    }
}

static void test_header_values_round_trip(void) {
    static const char *const pieces[] = {"a", " ", "\t", "\r\n", "é", "世", "=?base64?", "?=", "YQ=="};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 0, 5); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *encoded = header_value_encode(text->str);
        for (const char *p = encoded; *p; p++)
            g_assert_true(g_ascii_isprint(*p));
        g_autofree char *decoded = header_value_decode(encoded);
        g_assert_cmpstr(decoded, ==, text->str);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_test_add_data_func(cases[i].path, &cases[i], test_case);
    g_test_add_func("/sse/round-trip", test_events_round_trip);
    g_test_add_func("/header-value/round-trip", test_header_values_round_trip);
    return g_test_run();
}
