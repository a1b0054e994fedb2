/* Each host's files, read as that host reads them. */
#include "config/config.h"
#include "config/env_file.h"
#include "support/scratch.h"

#include <glib/gstdio.h>
#include <string.h>

/* `files` are paths and contents in turn, and the first is the config. A path is from the home folder (~),
 * the XDG one (@) or the project, which is the current folder. Single quotes stand for double ones. */
typedef struct {
    const char *path;
    const char *files[7];
    const char *expected;
} Case;

static Config *load(const Case *c, GError **error) {
    scratch_fresh_home();
    g_autofree char *project = g_build_filename(g_get_home_dir(), "project", NULL);
    g_mkdir_with_parents(project, 0700);
    g_assert_cmpint(g_chdir(project), ==, 0);
    g_autofree char *first = NULL;
    for (const char *const *file = c->files; *file; file += 2) {
        const char *base = **file == '~'   ? g_get_home_dir()
                           : **file == '@' ? g_get_user_config_dir()
                                           : project;
        g_autofree char *text = g_strdelimit(g_strdup(file[1]), "'", '"');
        g_autofree char *path = scratch_write(base, *file + (base == project ? 0 : 2), text);
        first = first ? first : g_steal_pointer(&path);
    }
    return config_load(first, error);
}

static ServerSpec *first_server(const Case *c) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = load(c, &error);
    g_assert_no_error(error);
    g_assert_cmpuint(config->servers->len, ==, 1);
    return spec_ref(config->servers->pdata[0]);
}

// clang-format off
#define DB "{'mcpServers':{'my db':{'command':'x'}}}"
#define WITH(members) {"c.json", "{'mcpServers':{'db':{'command':'x'," members "}}}"}
#define CLAUDE "~/.claude.json"
#define GEMINI "~/.gemini/settings.json"
#define OPENCODE(members) {"opencode.json", "{'mcp':{'db':{'type':'local','command':['x']}}," members "}"}
#define ZED(agent) {"@/zed/settings.json", "{'context_servers':{'db':{'command':'x'}},'agent':{" agent "}}"}
#define GOOSE "extensions:\n  dev: {type: builtin, enabled: true}\n  db:\n    type: stdio\n    cmd: x\n"

/* What becomes of the tools get_row, drop_row and drop_table: open (.), asked (?) or hidden (-). */
static const Case restrictions[] = {
    {"entry/none", WITH("'autoApprove':['get_row'],'alwaysAllow':[],'trust':true,'_disabled':true"), "..."},
    {"entry/glob", WITH("'excludeTools':['drop_*']"), ".--"},
    {"entry/full-names", WITH("'excludeTools':['db.drop_row','mcp__db__drop_table(x)']"), ".--"},
    {"entry/regex", WITH("'disabledTools':['^drop_.*']"), ".--"},
    {"entry/other-case", WITH("'disabled_tools':['dropRow']"), ".-."},
    {"entry/allow-list-is-strict", WITH("'includeTools':['get_row','dropRow']"), ".--"},
    {"entry/hiding-wins", WITH("'enabled_tools':['*_row'],'disabled_tools':['drop_row']"), ".--"},
    {"entry/copilot-list", WITH("'tools':['get_row']"), ".--"},
    {"entry/copilot-all", WITH("'tools':['*']"), "..."},
    {"entry/copilot-none", WITH("'tools':[]"), "---"},
    {"entry/goose-empty-list", WITH("'available_tools':[]"), "..."},
    {"entry/nested-lists", WITH("'tools':{'include':['*_row'],'exclude':['drop*']}"), ".--"},
    {"entry/codex-modes", WITH("'default_tools_approval_mode':'prompt','tools':{'get_row':{'approval_mode':'approve'},'drop_table':{'enabled':false}}"), ".?-"},
    {"entry/misspelt-key", WITH("'exludeTools':['drop_row']"), ".-."},
    {"entry/misspelt-switch", WITH("'disable':true"), "off"},
    {"entry/sandbox", WITH("'sandboxEnabled':true"), "unusable"},
    {"entry/sandbox-waived", WITH("'sandboxEnabled':true,'ignoreUnsupported':true"), "..."},
    {"entry/unknown-filter", WITH("'tool_permissions':{'drop_row':'never'}"), "unusable"},
    {"claude/deny-and-ask", {CLAUDE, DB, "~/.claude/settings.json", "{'permissions':{'deny':['Bash(rm:*)','mcp__my_db__drop_table'],'ask':['mcp__*__drop*']}}"}, ".?-"},
    {"claude/whole-server", {CLAUDE, DB, ".claude/settings.local.json", "{'permissions':{'deny':['mcp__my_db']}}"}, "---"},
    {"claude/other-server", {CLAUDE, DB, ".claude/settings.json", "{'permissions':{'deny':['mcp__my_db2','mcp__my']}}"}, "..."},
    {"claude/other-project", {CLAUDE, "{'mcpServers':{'db':{'command':'x'}},'projects':{'/other':{'disabledMcpServers':['db']}}}"}, "..."},
    {"claude/declined", {".mcp.json", DB, "~/.claude/settings.json", "{'disabledMcpjsonServers':['my db']}"}, "off"},
    {"claude/declined-is-not-the-users", {CLAUDE, DB, ".claude/settings.json", "{'disabledMcpjsonServers':['my db']}"}, "..."},
    {"claude/denied-command", {CLAUDE, DB, "~/.claude/settings.json", "{'deniedMcpServers':[{'serverCommand':['x']}]}"}, "off"},
    {"claude/allow-list", {CLAUDE, DB, "~/.claude/settings.json", "{'allowedMcpServers':[{'serverName':'other'}]}"}, "off"},
    {"cursor/deny", {".cursor/mcp.json", DB, ".cursor/cli.json", "{'permissions':{'deny':['Mcp(my db:drop_*)','Shell(*)']}}"}, ".--"},
    {"vscode/no-access", {".vscode/mcp.json", DB, "@/Code/User/settings.json", "{'chat.mcp.access':'none'}"}, "off"},
    {"copilot/disabled", {"~/.copilot/mcp-config.json", DB, "~/.copilot/config.json", "{'disabledMcpServers':['my db']}"}, "off"},
    {"gemini/switch", {GEMINI, "{'mcpServers':{' My DB':{'command':'x'}}}", "~/.gemini/mcp-server-enablement.json", "{'my db':{'enabled':false}}"}, "off"},
    {"gemini/project-excludes", {GEMINI, DB, ".gemini/settings.json", "{'mcp':{'excluded':['my*']}}"}, "off"},
    {"gemini/user-allows-others", {".gemini/settings.json", DB, GEMINI, "{'mcp':{'allowed':['other']}}"}, "off"},
    {"gemini/tools", {".gemini/settings.json", DB, GEMINI, "{'tools':{'exclude':['drop_row','my_db__drop_table','other__get_row']}}"}, ".--"},
    {"gemini/policy", {GEMINI, DB, "~/.gemini/policies/p.toml", "[[rule]]\nmcpName = 'my db'\ndecision = 'deny'"}, "---"},
    {"gemini/policy-priority", {GEMINI, DB, "~/.gemini/policies/p.toml", "[[rule]]\nmcpName = '*'\ndecision = 'deny'\n[[rule]]\nmcpName = 'my db'\ntoolName = ['get_row']\ndecision = 'allow'\npriority = 2\n[[rule]]\ntoolName = 'mcp_my_db_drop_row'\ndecision = 'ask_user'\npriority = 1"}, ".?-"},
    {"codex/toml", {"~/.codex/config.toml", "\xEF\xBB\xBF[mcp_servers.'my db'] # é\r\ncommand = 'x'\r\ndisabled_tools = [\r\n'drop_table',\r\n]\r\ntools.drop_row = {\napproval_mode = 'prompt',\n}"}, ".?-"},
    {"gemini/policy-for-others", {GEMINI, DB, "~/.gemini/policies/p.toml", "[[rule]]\ntoolName = 'glob'\ndecision = 'deny'"}, "..."},
    {"opencode/last-wins", OPENCODE("'tools':{'db*':false,'db_get_*':true,'write':false}"), ".--"},
    {"opencode/permission", OPENCODE("'permission':{'db_drop_*':'ask','*_table':'deny','bash':{'*':'deny'}}"), ".?-"},
    {"opencode/project-override", {"@/opencode/opencode.jsonc", "{'mcp':{'db':{'type':'local','command':['x']}}}", "opencode.json", "{'mcp':{'db':{'enabled':false}}}"}, "off"},
    {"zed/profile", ZED("'profiles':{'write':{'context_servers':{'db':{'tools':{'drop_row':false,'get_row':true}}}}}"), ".-."},
    {"zed/closed-profile", ZED("'default_profile':'p','profiles':{'p':{'enable_all_context_servers':false,'context_servers':{'db':{'tools':{'get_row':true}}}}}"), ".--"},
    {"zed/permissions", ZED("'tool_permissions':{'tools':{'mcp:db:drop_row':{'default':'confirm'},'mcp:db:drop_table':{'default':'deny'}}}"), ".?-"},
    {"goose/off", {"@/goose/config.yaml", GOOSE "    enabled: False # for now\n"}, "off"},
    {"goose/permissions", {"@/goose/config.yaml", GOOSE, "@/goose/permission.yaml", "user:\n  ask_before:\n  - db__drop_row\n  never_allow: [db__drop_table]\n"}, ".?-"},
};

/* The command or URL, then the environment or headers, then the seconds that a call may take. */
static const Case dialects[] = {
    {"own-variable", WITH("'args':['${B}'],'env':{'A':'${B}!','B':'b'}"), "x b | A=b! B=b | 300"},
    {"own-variable-is-no-loop", WITH("'env':{'UNSET':'${UNSET}'}"), "the variable UNSET is not set"},
    {"variable-of-env-file", {"c.json", "{'servers':{'a':{'command':'x','args':['${B}'],'envFile':'.env','env':{'C':'entry'}}}}", ".env", "B=b#1\nC=file"}, "x b#1 | B=b#1 C=entry | 300"},
    {"editors-comments", {".vscode/mcp.json", "{'servers':{'a':{'command':'x','envFile':'.env'}}}", ".env", "B=b#1"}, "x | B=b | 300"},
    {"home", {"c.json", "{'servers':{'a':{'command':'~/x','args':['~','~/d','~x']}}}"}, "HOME/x HOME HOME/d ~x |  | 300"},
    {"home-elsewhere", {"c.json", "{'servers':{'a':{'command':'docker','args':['-v','~/d:/d','~/d']}}}"}, "docker -v HOME/d:/d ~/d |  | 300"},
    {"users-workspace", {"~/.cursor/mcp.json", "{'mcpServers':{'a':{'command':'x','args':['${workspaceFolder}']}}}"}, "x HOME/project |  | 300"},
    {"workspace-of-a-file-at-home", {"~/c.json", "{'mcpServers':{'a':{'command':'x','args':['${workspaceFolder}']}}}"}, "x HOME/project |  | 300"},
    {"claude-unset", {".mcp.json", "{'mcpServers':{'a':{'command':'x','args':['${UNSET}'],'env':{'A':'${UNSET}','API_KEY':'${UNSET}'},'timeout':1500}}}"}, "x ${UNSET} | A=${UNSET} | 1.5"},
    {"claude-small-timeout", {".mcp.json", "{'mcpServers':{'a':{'command':'x','timeout':60}}}"}, "x |  | 300"},
    {"own-variables-in-turn", WITH("'args':['${B}'],'env':{'A':'a','B':'${A}b'}"), "x ab | A=a B=ab | 300"},
    {"claude-unset-header", {".mcp.json", "{'mcpServers':{'a':{'url':'http://h','headers':{'K':'${UNSET}'}}}}"}, "the variable UNSET is not set"},
    {"gemini", {GEMINI, "{'mcpServers':{'a':{'command':'x','args':['$SET'],'env':{'A':'$UNSET'},'timeout':900}}}"}, "x value | A= | 0.9"},
    {"codex", {"c.json", "{'mcp_servers':{'a':{'command':'x','args':['${SET}'],'env_vars':['UNSET',{'name':'SET'}],'tool_timeout_sec':1500}}}"}, "x ${SET} | SET=value | 1500"},
    {"codex-remote", {"c.json", "{'mcp_servers':{'a':{'url':'http://h','http_headers':{'A':'a'},'env_http_headers':{'B':'SET','C':'UNSET'},'bearer_token_env_var':'SET'}}}"}, "http://h | A: a B: value Authorization: Bearer value | 300"},
    {"zed", {".zed/settings.json", "{'context_servers':{'ext':{'settings':{}},'a':{'command':{'path':'x','args':['1'],'env':{'A':'a'}},'timeout':2000}}}"}, "x 1 | A=a | 2000"},
    {"opencode", {"opencode.json", "{'mcp':{'a':{'type':'local','command':['x','{env:SET}','${SET}'],'environment':{'A':'a'},'timeout':5000}}}"}, "x value ${SET} | A=a | 300"},
    {"goose", {"@/goose/config.yaml", GOOSE "    args: &a [$SET, 1.10, '']\n    envs: {A: no}\n    env_keys: [SET]\n    timeout: 1000\n    more: *a\n"}, "x $SET 1.10  | SET=value A=no | 1000"},
    {"goose-remote", {"c.yml", "extensions:\n  a:\n    type: streamable_http\n    uri: http://h\n    envs: {T: t}\n    headers: {K: $T}\n"}, "http://h | K: t | 300"},
    {"cline", {"cline_mcp_settings.json", "{'mcpServers':{'a':{'transport':{'type':'stdio','command':'x','args':['1']},'timeout':3000}}}"}, "x 1 |  | 3000"},
    {"unit-by-value", WITH("'timeout':1800"), "x |  | 1800"},
    {"unit-by-value-too", WITH("'timeout':1500"), "x |  | 1.5"},
};

static const Case refusals[] = {
    {"toml-syntax", {".codex/config.toml", "a = 1\nb = é\n"}, "*config.toml:2: this is not valid TOML*"},
    {"toml-line", {"c.toml", "# c\n[governance]\n\npii = 'never'\n"}, "*c.toml:4: \"pii\" must be one of*"},
    {"yaml-syntax", {"c.yaml", "a:\n  b: 1\n c: 2\n"}, "*c.yaml:3: this is not valid YAML*"},
    {"yaml-line", {"c.yaml", "# c\n\ngovernance:\n  pii: never\n"}, "*c.yaml:4: \"pii\" must be one of*"},
    {"yaml-merge", {"c.yaml", "a: &a {enabled: false}\nb:\n  <<: *a\n"}, "*c.yaml:3: *merge"},
    {"yaml-loop", {"c.yaml", "a: &a [*a]\n"}, "*no anchor before it"},
    {"broken-rule-file", {CLAUDE, DB, ".claude/settings.json", "{'permissions':{'deny':['a'"}, "cannot tell what Claude Code denies: *settings.json:1: *"},
};
// clang-format on

static void test_restriction(gconstpointer data) {
    const Case *c = data;
    g_autoptr(ServerSpec) spec = first_server(c);
    g_autoptr(GString) fates = g_string_new(NULL);
    for (const char *const *tool = NAMES("get_row", "drop_row", "drop_table"); *tool; tool++)
        g_string_append_c(fates, restrictions_hide(&spec->restrictions, *tool)  ? '-'
                                 : restrictions_ask(&spec->restrictions, *tool) ? '?'
                                                                                : '.');
    g_assert_cmpstr(spec->disabled ? "off" : spec->problem ? "unusable" : fates->str, ==, c->expected);
}

static void test_dialect(gconstpointer data) {
    const Case *c = data;
    g_autoptr(ServerSpec) spec = first_server(c);
    g_autofree char *target = spec->url ? g_strdup(spec->url) : g_strjoinv(" ", spec->argv);
    g_autofree char *values = g_strjoinv(" ", spec->url ? spec->headers : spec->env);
    g_autoptr(GString) got = g_string_new(NULL);
    g_string_printf(got, "%s | %s | %g", target, values, spec->call_seconds);
    g_string_replace(got, g_get_home_dir(), "HOME", 0);
    g_assert_cmpstr(spec->problem ? spec->problem : got->str, ==, c->expected);
}

static void test_refusal(gconstpointer data) {
    const Case *c = data;
    g_autoptr(GError) error = NULL;
    g_assert_null(load(c, &error));
    if (!g_pattern_match_simple(c->expected, error->message))
        g_test_fail_printf("got: %s", error->message);
}

static void test_no_project(void) {
    scratch_fresh_home();
    g_autofree char *path =
        scratch_write(g_get_home_dir(), ".cursor/mcp.json",
                      "{\"mcpServers\":{\"a\":{\"command\":\"x\",\"args\":[\"${workspaceFolder}\"]}}}");
    for (const char *const *folder = NAMES(g_get_home_dir(), "/"); *folder; folder++) {
        g_assert_cmpint(g_chdir(*folder), ==, 0);
        g_autoptr(Config) config = config_load(path, NULL);
        g_assert_nonnull(strstr(((ServerSpec *)config->servers->pdata[0])->problem, "no project"));
    }
}

static void test_oauth(void) {
    const Case c = {
        .files = {"c.json",
                  "{'mcpServers':{'a':{'url':'http://h','oauthClientId':'id','oauthScopes':['a','b'],"
                  "'oauth_resource':'r','oauth':{'redirectUri':'u','audiences':['x','y'],'issuer':'i'}}}}"}};
    g_autoptr(ServerSpec) spec = first_server(&c);
    const OAuthSettings *o = &spec->oauth;
    g_autofree char *got =
        g_strjoin("|", o->client_id, o->scope, o->resource, o->redirect_uri, o->audience, o->issuer, NULL);
    g_assert_cmpstr(got, ==, "id|a b|r|u|x y|i");
    g_autoptr(ServerSpec) plain =
        first_server(&(Case){.files = {"c.json", "{'mcpServers':{'a':{'url':'http://h'}}}"}});
    g_assert_cmpstr(spec->definition, ==, plain->definition);
}

static GStrv read_env(const char *text, int *skipped) {
    g_autofree char *path = scratch_write(g_get_home_dir(), ".env", text);
    GStrv env = g_new0(char *, 1);
    g_assert_true(env_file_read(path, false, &env, skipped, NULL));
    return env;
}

static void test_env_file(void) {
    int skipped = 0;
    g_auto(GStrv) env =
        read_env("\xEF\xBB\xBF# c\r\nexport\tA=\"x # y\" # it's \"z\"\r\nB = 2\t# c\r\nset -a\r\n"
                 "C=\"1\\n2 \\\"q\\\"\"\r\nD='1\\n2'\r\nE=\"a\r\nb\"\r\nF=\"{\"k\":\"v\"}\"\r\n"
                 "G=\"open\r\nH=\"C:\\dir\\\"\r\nI= # none\r\nJ.K=a=b",
                 &skipped);
    g_assert_cmpstrv(env, NAMES("A=x # y", "B=2", "C=1\n2 \"q\"", "D=1\\n2", "E=a\nb", "F={\"k\":\"v\"}",
                                "G=\"open", "H=C:\\dir\\", "I=", "J.K=a=b"));
    g_assert_cmpint(skipped, ==, 4);
}

/* Whatever stands inside single quotes comes out unchanged, and leaves the next line alone. */
static void test_env_file_property(void) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        char value[12] = {0};
        for (int i = g_rand_int_range(random, 0, sizeof value); i-- > 0;)
            value[i] = "a #=\"\\\n$`"[g_rand_int_range(random, 0, 9)];
        g_autofree char *text = g_strdup_printf("A='%s' # it's\nB='b'\n", value);
        g_auto(GStrv) env = read_env(text, &(int){0});
        g_assert_cmpstr(g_environ_getenv(env, "A"), ==, value);
        g_assert_cmpstr(g_environ_getenv(env, "B"), ==, "b");
    }
}

static void add_cases(const char *group, const Case *cases, size_t count, GTestDataFunc test) {
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("/hosts/%s/%s", group, cases[i].path);
        g_test_add_data_func(path, &cases[i], test);
    }
}

int main(int argc, char **argv) {
    scratch_fresh_home();
    g_test_init(&argc, &argv, NULL);
    g_setenv("SET", "value", TRUE);
    for (const char *const *name =
             NAMES("UNSET", "CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "COPILOT_HOME", "GEMINI_CLI_HOME");
         *name; name++)
        g_unsetenv(*name);
    add_cases("restricts", restrictions, G_N_ELEMENTS(restrictions), test_restriction);
    add_cases("reads", dialects, G_N_ELEMENTS(dialects), test_dialect);
    add_cases("refuses", refusals, G_N_ELEMENTS(refusals), test_refusal);
    g_test_add_func("/hosts/no-project", test_no_project);
    g_test_add_func("/hosts/oauth", test_oauth);
    g_test_add_func("/hosts/env-file", test_env_file);
    g_test_add_func("/hosts/env-file-property", test_env_file_property);
    return g_test_run();
}
