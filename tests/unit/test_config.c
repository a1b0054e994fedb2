#include "config/config.h"
#include "config/secrets.h"
#include "support/scratch.h"

#include <string.h>

/* Single quotes stand for double ones. */
static Config *parse_at(const char *path, const char *text, GError **error) {
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    return config_parse(path, json, strlen(json), error);
}

static Config *parse(const char *text) {
    g_autoptr(GError) error = NULL;
    Config *config = parse_at("/project/.vscode/mcp.json", text, &error);
    g_assert_no_error(error);
    return config;
}

static ServerSpec *entry(const char *text) {
    g_autofree char *file = g_strdup_printf("{'mcpServers':{'s':%s}}", text);
    g_autoptr(Config) config = parse(file);
    return spec_ref(config->servers->pdata[0]);
}

typedef struct {
    const char *path, *text, *expected;
} Case;

static const Case readable[] = {
    {"/config/reads/plain", "{'mcpServers':{'a':{'command':'x','args':['//', 8]}}}", "x // 8"},
    {"/config/reads/bom-crlf-comments",
     "\xEF\xBB\xBF// a\r\n{/* b */'servers':{'a':{'command':'x',},},\r\n}// c", "x"},
    {"/config/reads/editor-settings", "{'theme':1,'mcp':{'servers':{'a':{'command':'x'}}}}", "x"},
    {"/config/reads/variables",
     "{'servers':{'a':{'command':'${SET}','args':['${env:SET}/$SET','${UNSET:-d}']}}}", "value value/$SET d"},
    {"/config/reads/workspace", "{'servers':{'a':{'command':'${workspaceFolder}${/}x'}}}", "/project/x"},
    {"/config/reads/shell-syntax", "{'servers':{'a':{'command':'sh','args':['${1}','${A%b}','${']}}}",
     "sh ${1} ${A%b} ${"},
};

static void test_reads(gconstpointer data) {
    const Case *c = data;
    g_autoptr(Config) config = parse(c->text);
    g_assert_cmpuint(config->servers->len, ==, 1);
    const ServerSpec *spec = config->servers->pdata[0];
    g_autofree char *command = g_strjoinv(" ", spec->argv);
    g_assert_cmpstr(command, ==, c->expected);
    g_assert_null(spec->problem);
}

static const Case broken[] = {
    {"/config/refuses/missing-comma", "{\n'a':1\n'b':2}", "f.json:3: expected ',' or '}'"},
    {"/config/refuses/cut-off", "{\n'a':{\n", "f.json:3: the text ends too early*"},
    {"/config/refuses/backslash", "{\n'a':'C:\\Users'}", "f.json:2: *unknown escape*"},
    {"/config/refuses/latin-1", "{\n'a':'\xE9'}", "f.json:2: *not UTF-8*"},
    {"/config/refuses/list", "[]", "f.json:1: expected a JSON object"},
    {"/config/refuses/misspelt-section", "{\n'governence':{}}", "f.json:2: *did you mean \"governance\"?"},
    {"/config/refuses/capitalised-section", "{'Routing':{}}", "*did you mean \"routing\"?"},
    {"/config/refuses/gate-at-the-top", "{'destructive':'deny'}", "*belongs inside \"governance\""},
    {"/config/refuses/section-among-servers", "{'servers':{'governance':{'pii':'deny'}}}",
     "*belongs at the top*"},
    {"/config/refuses/broken-rule", "{'mcp':{\n'excluded':'a'}}", "f.json:2: \"excluded\" must be a list"},
    {"/config/refuses/misspelt-gate", "{'governance':{\n'destrutive':'deny'}}", "f.json:2: unknown setting*"},
    {"/config/refuses/gate-value", "{'governance':{'pii':'no'}}", "*must be one of: flag, allow, ask, deny"},
    {"/config/refuses/unknown-preset", "{'users':{'u':{'presets':['x']}}}",
     "*names \"x\", which is no preset"},
    {"/config/refuses/default-removed", "{'routing':{'presets':['coding']}}", "*default preset \"general\"*"},
    {"/config/refuses/llm-without-model", "{'llm':{'base_url':'http://h'}}", "*needs a \"model\""},
};

static void test_refuses(gconstpointer data) {
    const Case *c = data;
    g_autoptr(GError) error = NULL;
    g_assert_null(parse_at("f.json", c->text, &error));
    if (!g_pattern_match_simple(c->expected, error->message))
        g_test_fail_printf("got: %s", error->message);
}

static const Case set_aside[] = {
    {"/config/sets-aside/wrong-type", "{'command':'x',\n'args':'y'}", "*.json:2: \"args\" must be a list"},
    {"/config/sets-aside/no-command", "{}", "*server \"bad\" needs*"},
    {"/config/sets-aside/no-object", "'text'", "*must be an object"},
    {"/config/sets-aside/empty-command", "{'command':[]}", "*an empty \"command\""},
    {"/config/sets-aside/unknown-preset", "{'command':'x','agents':['z']}", "*no preset"},
    {"/config/sets-aside/misspelt-agents", "{'command':'x','agent':['coding']}", "*mean \"agents\"?"},
    {"/config/sets-aside/bad-switch", "{'command':'x','disabled':'yes'}", "*must be true or false"},
    {"/config/sets-aside/bad-filter", "{'command':'x','excludeTools':'drop'}", "*must be a list"},
    {"/config/sets-aside/repeated-key", "{'command':'x','disabled':true,'disabled':false}", "*appears twice"},
};

static void test_sets_aside(gconstpointer data) {
    const Case *c = data;
    g_autofree char *text = g_strdup_printf("{'servers':{'bad':%s,'good':{'command':'x'}}}", c->text);
    g_autoptr(Config) config = parse(text);
    ServerSpec **specs = (ServerSpec **)config->servers->pdata;
    g_assert_true(g_pattern_match_simple(c->expected, specs[0]->problem));
    g_assert_true(!specs[0]->argv && config->warnings->len == 1);
    g_assert_true(specs[1]->argv && !specs[1]->problem);
}

static void test_ids(void) {
    g_autofree char *long_name = g_strnfill(80, 'n');
    const char *names[] = {"a b", "a-b", "a.b", "天气", "地图", "погода 2", "मौसम", "café", long_name};
    const char *ids[] = {"a-b-??????", "a-b",  "a-b-??????", "天气",      "地图",
                         "погода-2",   "मौसम", "caf-",       "n*n-??????"};
    g_autoptr(GString) text =
        g_string_new("{'governance':{'tools':{'a.b.drop':{'hidden':true}}},'servers':{");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        g_string_append_printf(text, "'%s':{'command':'x'},", names[i]);
    g_autoptr(Config) config = parse(g_string_append(text, "}}")->str);
    g_assert_cmpuint(config->servers->len, ==, G_N_ELEMENTS(names));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const ServerSpec *spec = config->servers->pdata[i];
        g_assert_true(g_pattern_match_simple(ids[i], spec->id) && !spec->problem);
        g_assert_cmpint(config_tool_settings(config, spec->id, "drop").hidden, ==,
                        i == 2 ? STATED_YES : UNSTATED);
    }
}

static void test_governance_globs(void) {
    g_autoptr(Config) config =
        parse("{'governance':{'tools':{'*.delete_*':{'destructive':true},"
              "'my long name.*':{'read_only':true},'my long name.delete_draft':{'destructive':false},"
              "'s.a*':{'hidden':true},'s.*b':{'hidden':false}}}}");
    g_assert_cmpint(config_tool_settings(config, "my-long-name", "get").read_only, ==, STATED_YES);
    g_assert_cmpint(config_tool_settings(config, "my-long-name", "delete_all").read_only, ==, STATED_NO);
    g_assert_cmpint(config_tool_settings(config, "my-long-name", "delete_draft").destructive, ==, STATED_NO);
    g_assert_cmpint(config_tool_settings(config, "s", "ab").hidden, ==, STATED_YES);
}

static const Case problems[] = {
    {"/config/problem/unset", "{'url':'http://h','headers':{'K':'${UNSET}'}}",
     "the variable UNSET is not set"},
    {"/config/problem/input", "{'command':'x','env':{'K':'${input:key}'}}", "${input:key} has a value only*"},
    {"/config/problem/scheme", "{'url':'unix:///s'}", "*not an http*"},
    {"/config/problem/header-break", "{'url':'http://h','headers':{'K':'a\\nB: c'}}", "*line break"},
};

static void test_problem(gconstpointer data) {
    const Case *c = data;
    g_autoptr(ServerSpec) spec = entry(c->text);
    g_assert_true(g_pattern_match_simple(c->expected, spec->problem));
}

static const Case secrets[] = {
    {"/config/masks/env", "{'command':'x','env':{'K':'hunter2x'}}", "x"},
    {"/config/masks/bearer", "{'url':'http://h:1/p','headers':{'Authorization':'Bearer hunter2x'}}",
     "http://h:1"},
    {"/config/masks/query", "{'url':'https://h/mcp?k=hunter2x'}", "https://h"},
    {"/config/masks/decoded", "{'url':'https://h/mcp?k=hunter%32x'}", "https://h"},
    {"/config/masks/command-line", "{'command':'npx -y a-mcp --token hunter2x'}", "npx a-mcp"},
    {"/config/masks/userinfo", "{'url':'https://me:hunter2x@h/'}", "https://h"},
    {"/config/masks/flag", "{'command':'npx','args':['-y','a-mcp','--token','hunter2x']}", "npx a-mcp"},
    {"/config/masks/connection-string", "{'command':'x','args':['postgres://me:hunter2x@server/db']}", "x"},
};

static void test_masks(gconstpointer data) {
    const Case *c = data;
    g_autoptr(ServerSpec) spec = entry(c->text);
    g_autofree char *masked = secrets_mask(spec, "bad key hunter2x!");
    g_autofree char *target = secrets_safe_target(spec);
    g_assert_cmpstr(masked, ==, "bad key ***!");
    g_assert_cmpstr(target, ==, c->expected);
}

static void test_masks_spellings(void) {
    g_autoptr(ServerSpec) spec = entry("{'url':'https://me:pw1234@h/','headers':{'Key':'a/b+c\\\\d='}}");
    g_autofree char *masked =
        secrets_mask(spec, "a%2Fb%2Bc%5Cd%3D a/b+c\\\\d= a\\/b+c\\\\d= Basic bWU6cHcxMjM0");
    g_assert_cmpstr(masked, ==, "*** *** *** Basic ***");
}

static void test_command_line(void) {
    g_autoptr(ServerSpec) line = entry("{'command':'/bin/sh -c \\'a b\\'','args':['c d']}");
    g_autoptr(ServerSpec) path = entry("{'command':'/no/My Tools/run'}");
    g_assert_cmpstrv(line->argv, ((const char *[]){"/bin/sh", "-c", "a b", "c d", NULL}));
    g_assert_cmpuint(g_strv_length(path->argv), ==, 1);
}

static void test_misplaced_servers(void) {
    g_autoptr(Config) misspelt = parse("{'theme':{},'tool_servers':{'a':{'command':'x'}}}");
    g_autoptr(Config) bare = parse("{'a':{'url':'http://h'}}");
    g_autoptr(Config) other = parse("{'theme':{'dark':true},'mcpServers':{}}");
    g_assert_true(misspelt->warnings->len == 1 && strstr(misspelt->warnings->pdata[0], "tool_servers"));
    g_assert_cmpuint(bare->warnings->len, ==, 1);
    g_assert_cmpuint(other->warnings->len, ==, 0);
}

static void test_stray_restrictions(void) {
    g_autoptr(Config) config = parse_at("f.json",
                                        "{'disabledTools':['a'],'policy':{'pii':'deny'},'excludeTools':['b'],"
                                        "'disabledServers':[],'governance':{'pii':'deny'}}",
                                        NULL);
    g_assert_cmpuint(config->warnings->len, ==, 2);
}

static void test_definition(void) {
    g_autoptr(ServerSpec) first = entry("{'command':'x','env':{'A':'1','B':'2'}}");
    g_autoptr(ServerSpec) reordered = entry("{'env':{'B':'2','A':'1'},'command':'x','agents':['coding']}");
    g_autoptr(ServerSpec) elsewhere = entry("{'command':'x','env':{'A':'1','B':'2'},'cwd':'/other'}");
    g_assert_cmpstr(first->definition, ==, reordered->definition);
    g_assert_cmpstr(first->fingerprint, !=, reordered->fingerprint);
    g_assert_cmpstr(first->definition, !=, elsewhere->definition);

    g_autoptr(Config) tiers =
        parse("{'servers':{'a':{'url':'http://h'}},'users':{'u':{'servers':{'a':{'url':'http://h'}}}}}");
    ServerSpec **specs = (ServerSpec **)tiers->servers->pdata;
    g_assert_cmpstr(specs[0]->definition, !=, specs[1]->definition);
}

static void test_skips_itself(void) {
    g_autoptr(Config) config = parse("{'servers':{'me':{'command':'/bin/switchboard','args':['stdio']}}}");
    g_assert_cmpuint(config->servers->len, ==, 0);
    g_assert_cmpuint(config->warnings->len, ==, 1);
}

static void test_tool_settings(void) {
    g_autoptr(Config) config =
        parse("{'governance':{'tools':{'s.*':{'read_only':true},'s.drop':{'destructive':true}}}}");
    g_assert_cmpint(config_tool_settings(config, "s", "get").read_only, ==, STATED_YES);
    g_assert_cmpint(config_tool_settings(config, "s", "drop").read_only, ==, STATED_NO);
    g_assert_cmpint(config_tool_settings(config, "t", "get").read_only, ==, UNSTATED);
}

static void add_cases(const Case *cases, size_t count, GTestDataFunc test) {
    for (size_t i = 0; i < count; i++)
        g_test_add_data_func(cases[i].path, &cases[i], test);
}

int main(int argc, char **argv) {
    /* Hosts' rules are read from the home folder. */
    scratch_fresh_home();
    g_test_init(&argc, &argv, NULL);
    g_setenv("SET", "value", TRUE);
    g_unsetenv("UNSET");
    add_cases(readable, G_N_ELEMENTS(readable), test_reads);
    add_cases(broken, G_N_ELEMENTS(broken), test_refuses);
    add_cases(set_aside, G_N_ELEMENTS(set_aside), test_sets_aside);
    g_test_add_func("/config/ids", test_ids);
    g_test_add_func("/config/governance-globs", test_governance_globs);
    add_cases(problems, G_N_ELEMENTS(problems), test_problem);
    add_cases(secrets, G_N_ELEMENTS(secrets), test_masks);
    g_test_add_func("/config/masks/spellings", test_masks_spellings);
    g_test_add_func("/config/command-line", test_command_line);
    g_test_add_func("/config/misplaced-servers", test_misplaced_servers);
    g_test_add_func("/config/stray-restrictions", test_stray_restrictions);
    g_test_add_func("/config/definition", test_definition);
    g_test_add_func("/config/skips-itself", test_skips_itself);
    g_test_add_func("/config/tool-settings", test_tool_settings);
    return g_test_run();
}
