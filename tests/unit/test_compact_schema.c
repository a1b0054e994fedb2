#include "router/answer/schema_minify.h"

#include <string.h>

/* Single quotes stand for double ones. A NULL `compact` means that nothing may change. */
typedef struct {
    const char *path, *schema, *compact;
} Case;

static const Case cases[] = {
    {"/schema/numbers-keep-their-text",
     "{ 'maximum' : 9007199254740993, 'multipleOf': 0.10, 'default':1e400 }",
     "{'maximum':9007199254740993,'multipleOf':0.10,'default':1e400}"},
    {"/schema/generated-titles-go",
     "{'properties':{'user_id':{'title':'User Id','$comment':'x'},'n':{'title':'Rows to read'}}}",
     "{'properties':{'user_id':{},'n':{'title':'Rows to read'}}}"},
    {"/schema/properties-named-like-keywords-stay",
     "{'properties':{'title':true,'$comment':{},'$schema':{},'$defs':{}},'required':['title']}", NULL},
    {"/schema/data-is-not-a-schema", "{'properties':{'a':{'const':{'title':'A','$comment':'x'}}}}", NULL},
    {"/schema/needless-dialect-goes", "{'$schema':'http://json-schema.org/draft-07/schema#','type':'object'}",
     "{'type':'object'}"},
    {"/schema/needed-dialect-stays",
     "{'$schema':'http://json-schema.org/draft-07/schema#','properties':{'p':{'items':[{},{}]}}}", NULL},
    {"/schema/unreached-definitions-go",
     "{'$defs':{'a':{'items':{'$ref':'#/$defs/b/properties/x'}},'b':{'properties':{'x':{'$ref':'#/$defs/"
     "a'}}},"
     "'c':{'$ref':'#/$defs/d'},'d':{}},'properties':{'p':{'$ref':'#/$defs/a'}}}",
     "{'$defs':{'a':{'items':{'$ref':'#/$defs/b/properties/x'}},'b':{'properties':{'x':{'$ref':'#/$defs/"
     "a'}}}},"
     "'properties':{'p':{'$ref':'#/$defs/a'}}}"},
    {"/schema/no-definition-reached", "{'type':'object','definitions':{'a':{}},'anyOf':[{'$ref':'#'}]}",
     "{'type':'object','anyOf':[{'$ref':'#'}]}"},
    {"/schema/anchors-keep-all", "{'$defs':{'a':{'$anchor':'x'}},'items':{'$ref':'#x'}}", NULL},
    {"/schema/escaped-pointers-keep-all", "{'$defs':{'a/b':{}},'items':{'$ref':'#/$defs/a~1b'}}", NULL},
};

static void test_compact(gconstpointer data) {
    const Case *c = data;
    g_autofree char *text = g_strdelimit(g_strdup(c->schema), "'", '"');
    g_autofree char *expected = g_strdelimit(g_strdup(c->compact ? c->compact : c->schema), "'", '"');
    Span schema;
    g_assert_true(span_parse(text, strlen(text), &schema, NULL));
    g_autoptr(GString) out = g_string_new(NULL);
    schema_minify(out, schema);
    g_assert_cmpstr(out->str, ==, expected);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_test_add_data_func(cases[i].path, &cases[i], test_compact);
    return g_test_run();
}
