/* The parts of an answer that follow from definitions alone, and the answer's size. */
#include "base/json/writer.h"
#include "base/text.h"
#include "router/answer/prerequisites.h"
#include "router/answer/signature.h"
#include "router/router.h"
#include "support/scope_fixture.h"

#include <string.h>

/* JSON is written here with single quotes. */
static char *json_of(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

typedef struct {
    const char *path, *given, *expected;
} Case;

static const Case signatures[] = {
    {"none", "{'type':'object'}", ""},
    {"shared-options-last", "{'properties':{'tenant':{},'a':{}}}", "a?: any, tenant?: any"},
    {"required-first", "{'properties':{'a':{'type':'integer'},'b':{'type':'string'}},'required':['b']}",
     "b: string, a?: integer"},
    {"choices", "{'properties':{'a':{'enum':['x',2]},'b':{'type':['string','null']},'c':{}}}",
     "a?: x|2, b?: string, c?: any"},
    {"optional-by-null", "{'properties':{'a':{'anyOf':[{'type':'number'},{'type':'null'}]}}}", "a?: number"},
    {"arrays", "{'properties':{'a':{'type':'array','items':{'enum':['x','y']}}}}", "a?: (x|y)[]"},
    {"array-of-a-union",
     "{'properties':{'a':{'type':'array','items':{'anyOf':[{'properties':{'n':{}}},{'type':'string'}]}}},"
     "'required':['a']}",
     "a: ({n?: any}|string)[]"},
    {"references",
     "{'properties':{'a':{'$ref':'#/$defs/"
     "A'}},'required':['a'],'$defs':{'A':{'properties':{'n':{'const':1}},'required':['n']}}}",
     "a: {n: 1}"},
    {"cycle", "{'properties':{'a':{'$ref':'#'}},'required':['a']}", "a: {a: {a: {a: any}}}"},
    {"union-at-the-root", "{'oneOf':[{'properties':{'a':{}},'required':['a']},{'properties':{'b':{}}}]}",
     "{a: any}|{b?: any}"},
    {"not-a-schema", "{'properties':[1],'required':3,'$ref':7}", ""},
};

static void test_signature(gconstpointer data) {
    const Case *c = data;
    g_autofree char *schema = json_of(c->given);
    g_autofree char *signature = signature_of(span_of(schema), span_of("{\"properties\":{\"tenant\":{}}}"));
    g_assert_cmpstr(signature, ==, c->expected);
}

#define READS "'annotations':{'readOnlyHint':true}"
#define NEEDS(name, description)                                                           \
    "'inputSchema':{'properties':{'" name "':{'type':'string','description':'" description \
    "'}},'required':['" name "']}"
#define SIBLINGS                                                                                           \
    "{'name':'list_room_types'," READS "},{'name':'get_room'," NEEDS(                                      \
        "room_id", "") "," READS "},"                                                                      \
                       "{'name':'list_rooms'," READS "},{'name':'take_snapshot'},{'name':'open_session'}," \
                       "{'name':'list_tables'," READS "},{'name':'search'," READS "},"                     \
                       "{'name':'wipe_all','annotations':{'destructiveHint':true}}"

/* `given` is the chosen tool. The request is always "see to floor 3". */
static const Case prerequisites[] = {
    {"id", "{'name':'book'," NEEDS("roomId", "") "}", "list_rooms"},
    {"number", "{'name':'book'," NEEDS("room_number", "") "}", "list_rooms"},
    {"bare-id", "{'name':'clean_room'," NEEDS("id", "") "}", "list_rooms"},
    {"id-with-no-finder", "{'name':'book'," NEEDS("guest_id", "") "}", ""},
    {"id-in-the-request", "{'name':'book'," NEEDS("floor_id", "") "},{'name':'list_floors'}", ""},
    {"source", "{'name':'click'," NEEDS("ref", "A reference from the page snapshot") "}", "take_snapshot"},
    {"named-first", "{'name':'book','description':'Books it. Call open_session first.'}", "open_session"},
    {"named-by-argument", "{'name':'book'," NEEDS("kind", "One that list_room_types gives") "}",
     "list_room_types"},
    {"named-instead", "{'name':'book','description':'First try open_session instead.'}", ""},
    {"named-next", "{'name':'book','description':'Then call list_rooms.'}", ""},
    {"plain-word", "{'name':'book','description':'Think and search first.'}", ""},
    {"quoted-word", "{'name':'book','description':'Call `search` first.'}", "search"},
    {"never-destructive", "{'name':'book','description':'Call wipe_all first.'}", ""},
    {"sql", "{'name':'query'," NEEDS("sql", "") "}", "list_tables"},
};

static void test_prerequisites(gconstpointer data) {
    const Case *c = data;
    g_autofree char *text =
        g_strconcat("{'servers':[{'id':'s','tools':[", c->given, ",", SIBLINGS, "]}]}", NULL);
    g_autofree char *catalog = json_of(text);
    g_autoptr(Scope) scope = fixture_scope(span_of(catalog), "{}", NULL);
    const Server *server = scope->servers[0];
    Prerequisite found[MAX_PREREQUISITES];
    size_t count = prerequisites_of(scope, server, &server->listing->tools[0], "see to floor 3", found);
    g_assert_cmpuint(count, ==, *c->expected != '\0');
    if (count) {
        g_assert_cmpstr(found[0].tool->name, ==, c->expected);
        g_free(found[0].why);
    }
}

static const struct {
    const char *name, *description, *parameters;
    GeneralKind kind;
} generals[] = {
    {"run_command", "Runs it in a shell", "command", GENERAL_SHELL},
    {"exec_in_pod", "Runs it in a pod's shell", "command pod", GENERAL_SCRIPT},
    {"schedule_task", "Runs a shell command nightly", "command", GENERAL_NONE},
    {"read_query", "Runs a SELECT", "query", GENERAL_SQL},
    {"query", "Searches the notes", "query", GENERAL_NONE},
    {"api_request", "", "method path", GENERAL_API},
    {"execute", "Sends a GraphQL document", "query", GENERAL_API},
};

static void test_general(void) {
    for (size_t i = 0; i < G_N_ELEMENTS(generals); i++) {
        g_auto(GStrv) names = g_strsplit(generals[i].parameters, " ", -1);
        g_autoptr(GString) schema = g_string_new("{");
        write_list(schema, "required", names);
        write_object(schema, "properties");
        for (char **name = names; *name; name++)
            write_span(schema, *name, span_of("{\"type\":\"string\"}"));
        g_string_append(schema, "}}");
        Tool tool = {.name = (char *)generals[i].name,
                     .description = (char *)generals[i].description,
                     .input_schema = span_of(schema->str)};
        g_test_message("%s", tool.name);
        g_assert_cmpint(general_kind(&tool), ==, generals[i].kind);
    }
}

/* Mostly short, and at times far past every budget. Quotes and wide characters grow when they are written. */
static void write_prose(GString *out, const char *key, GRand *random) {
    static const char *const pieces[] = {"word ", "\"\\", "搜索", ".\n", "\x01"};
    const char *piece = pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))];
    g_autoptr(GString) text = g_string_new("Use ");
    for (int count = 1 << g_rand_int_range(random, 0, 14); count > 0; count--)
        g_string_append(text, piece);
    write_string(out, key, text->str);
}

static void write_random_server(GString *out, int number, GRand *random, GPtrArray *ids) {
    g_autofree char *id = g_strdup_printf("s%d", number);
    write_object(out, NULL);
    write_string(out, "id", id);
    write_prose(out, "instructions", random);
    write_array(out, "tools");
    for (int t = 0; t < 4; t++) {
        g_autofree char *name = g_strdup_printf("use_%d", t);
        g_ptr_array_add(ids, g_strconcat(id, ".", name, NULL));
        write_object(out, NULL);
        write_string(out, "name", name);
        write_prose(out, "description", random);
        g_string_append(out, ",\"inputSchema\":{\"required\":[\"a\"],\"properties\":{\"a\":{");
        write_prose(out, "description", random);
        write_array(out, "enum");
        write_prose(out, NULL, random);
        g_string_append(out, "]}}}}");
    }
    g_string_append(out, "]}");
}

static void test_size(void) {
    enum { HOST_LIMIT_BYTES = 36000 };
    g_autoptr(Models) models = models_new(&(ModelsOptions){0});
    g_autoptr(Router) router = router_new(models);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 6; round++) {
        g_autoptr(GString) catalog = g_string_new("{\"servers\":[");
        GPtrArray *ids = g_ptr_array_new();
        for (int s = 0; s < 5; s++)
            write_random_server(catalog, s, random, ids);
        g_auto(GStrv) steps = list_finish(ids);
        g_autoptr(Scope) scope = fixture_scope(span_of(g_string_append(catalog, "]}")->str), "{}", NULL);
        const Query queries[] = {{.request = "do it all", .steps = steps + round * 3},
                                 {.request = "s1 s2 s3"}};
        for (size_t q = 0; q < G_N_ELEMENTS(queries); q++) {
            g_autoptr(Answer) answer = router_find(router, scope, &queries[q]);
            g_autofree char *json = answer_json(answer);
            g_autofree char *text = answer_text(answer);
            g_assert_true(span_parse(json, strlen(json), &(Span){0}, NULL));
            g_assert_cmpuint(MAX(strlen(json), strlen(text)), <, HOST_LIMIT_BYTES);
            g_assert_nonnull(strstr(json, "\"instructions\":{"));
            for (char *const *step = queries[q].steps; step && *step; step++)
                g_assert_true(strstr(text, *step) || strstr(answer->note, "fewer steps"));
        }
    }
}

static void add_cases(const char *group, const Case *cases, size_t count, GTestDataFunc test) {
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strconcat(group, cases[i].path, NULL);
        g_test_add_data_func(path, &cases[i], test);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_cases("/answer/signature/", signatures, G_N_ELEMENTS(signatures), test_signature);
    add_cases("/answer/prerequisites/", prerequisites, G_N_ELEMENTS(prerequisites), test_prerequisites);
    g_test_add_func("/answer/general-tools", test_general);
    g_test_add_func("/answer/size", test_size);
    return g_test_run();
}
