#include "config/hosts/rule_formats.h"

#include "base/json/fields.h"
#include "base/json/writer.h"
#include "config/restrictions.h"

#include <string.h>

typedef enum { ALLOWS, ASKS, DENIES } Verdict;
static const RuleKind kind_of[] = {RULE_ALLOW, RULE_ASK, RULE_HIDE};

typedef struct {
    GPtrArray *rules;
    Document *document;
    const char *file, *folder;
} Reader;

static const NameForm claude_names[] = {{"mcp__", "__"}, {0}};
static const NameForm cursor_names[] = {{"", ":"}, {0}};
static const NameForm gemini_names[] = {{"", NULL}, {"", "__"}, {"mcp_", "_"}, {0}};
static const NameForm zed_names[] = {{"mcp:", ":"}, {0}};
static const NameForm opencode_names[] = {{"", "_"}, {0}};
static const NameForm goose_names[] = {{"", "__"}, {0}};

void rule_free(void *rule) {
    Rule *self = rule;
    g_free(self->file);
    g_free(self->folder);
    g_strfreev(self->names);
    g_strfreev(self->urls);
    g_strfreev(self->commands);
    g_free(self->json);
    g_free(self->pattern);
    g_strfreev(self->except);
    g_free(self);
}

/* Takes what `rule` points to. */
static void add(Reader *r, Rule rule) {
    rule.file = g_strdup(r->file);
    rule.folder = g_strdup(r->folder);
    g_ptr_array_add(r->rules, g_memdup2(&rule, sizeof rule));
}

static GStrv list_of(const char *item) {
    return g_strdupv((char **)NAMES(item));
}

static void read_server_list(Reader *r, Span object, const char *key, Rule rule) {
    rule.names = document_list(r->document, object, key);
    if (rule.names)
        add(r, rule);
}

/* A rule for some arguments only, "tool(...)", holds for the whole tool: we cannot tell those calls apart. */
static void read_tool_list(Reader *r, Span object, const char *key, RuleKind kind, const NameForm *forms) {
    /* A mistake in what is allowed lifts no restriction, and so need not stop anything. */
    g_auto(GStrv) patterns = NULL;
    if (kind == RULE_ALLOW)
        field_list(object, key, &patterns, NULL);
    else
        patterns = document_list(r->document, object, key);
    for (char **pattern = patterns; pattern && *pattern; pattern++) {
        const char *text = *pattern;
        if (forms == cursor_names && g_ascii_strncasecmp(text, "Mcp(", 4) != 0)
            continue;
        text += forms == cursor_names ? 4 : 0;
        add(r, (Rule){kind, .pattern = g_strstrip(g_strndup(text, strcspn(text, "()"))), .forms = forms});
    }
}

/* Items select by "serverName", "serverUrl" or "serverCommand". */
static void read_selectors(Reader *r, Span object, const char *key, RuleKind kind) {
    Span list = document_typed(r->document, object, key, SPAN_ARRAY);
    if (!list.data)
        return;
    GPtrArray *names = g_ptr_array_new(), *urls = g_ptr_array_new(), *commands = g_ptr_array_new();
    for (SpanIter it = span_iter(list); span_next(&it);) {
        char *name = span_type(it.value) == SPAN_STRING
                         ? span_string(it.value)
                         : document_string(r->document, it.value, "serverName");
        char *url = document_string(r->document, it.value, "serverUrl");
        g_auto(GStrv) argv = document_list(r->document, it.value, "serverCommand");
        if (name)
            g_ptr_array_add(names, name);
        if (url)
            g_ptr_array_add(urls, url);
        if (argv)
            g_ptr_array_add(commands, g_strjoinv(" ", argv));
        if (!name && !url && !argv)
            document_fail(r->document, it.value,
                          "each of \"%s\" needs a serverName, serverUrl or serverCommand", key);
    }
    add(r, (Rule){kind, .names = list_finish(names), .urls = list_finish(urls),
                  .commands = list_finish(commands)});
}

/* Copilot and Devin use Claude Code's names for what they share with it. */
static void read_claude_settings(Reader *r, Span settings) {
    read_server_list(r, settings, "disabledMcpServers", (Rule){.kind = RULE_OFF});
    read_server_list(r, settings, "disabled_mcp_servers", (Rule){.kind = RULE_OFF});
    read_server_list(r, settings, "disabledMcpjsonServers", (Rule){RULE_OFF, .for_project_files = true});
    read_selectors(r, settings, "deniedMcpServers", RULE_OFF);
    read_selectors(r, settings, "allowedMcpServers", RULE_ONLY);
    Span permissions = document_member(r->document, settings, "permissions");
    read_tool_list(r, permissions, "deny", RULE_HIDE, claude_names);
    read_tool_list(r, permissions, "ask", RULE_ASK, claude_names);
    read_tool_list(r, permissions, "allow", RULE_ALLOW, claude_names);
    read_tool_list(r, settings, "allowedTools", RULE_ALLOW, claude_names);
    read_tool_list(r, settings, "disallowedTools", RULE_HIDE, claude_names);
}

static void read_claude(Reader *r, Span root) {
    read_claude_settings(r, root);
    for (SpanIter it = span_iter(span_get(root, "projects")); it.in_object && span_next(&it);) {
        g_autofree char *folder = span_string(it.key);
        read_claude_settings(&(Reader){r->rules, r->document, r->file, folder}, it.value);
    }
}

/* While an administrator's file exists, Claude Code runs no server but that file's. */
static void read_claude_managed(Reader *r, Span root) {
    GPtrArray *names = g_ptr_array_new();
    for (SpanIter it = span_iter(document_map(r->document, root, "mcpServers")); span_next(&it);)
        g_ptr_array_add(names, span_string(it.key));
    add(r, (Rule){RULE_ONLY, .names = list_finish(names)});
}

static void read_cursor(Reader *r, Span root) {
    read_tool_list(r, span_get(root, "permissions"), "deny", RULE_HIDE, cursor_names);
    read_tool_list(r, span_get(root, "permissions"), "allow", RULE_ALLOW, cursor_names);
}

static void read_vscode(Reader *r, Span root) {
    if (span_is_string(span_get(root, "chat.mcp.access"), "none") ||
        span_is_false(span_get(root, "chat.mcp.enabled")))
        add(r, (Rule){RULE_OFF, .names = list_of("*")});
}

static void read_gemini(Reader *r, Span root) {
    Span mcp = document_member(r->document, root, "mcp");
    read_server_list(r, mcp, "allowed", (Rule){.kind = RULE_ONLY});
    read_server_list(r, mcp, "excluded", (Rule){.kind = RULE_OFF});
    read_tool_list(r, span_get(root, "tools"), "exclude", RULE_HIDE, gemini_names);
    read_tool_list(r, span_get(root, "tools"), "confirmationRequired", RULE_ASK, gemini_names);
    read_tool_list(r, span_get(root, "tools"), "allowed", RULE_ALLOW, gemini_names);
    if (span_is_false(span_get(span_get(span_get(root, "admin"), "mcp"), "enabled")))
        add(r, (Rule){RULE_OFF, .names = list_of("*")});
    /* As its older versions have them. */
    read_server_list(r, root, "allowMCPServers", (Rule){.kind = RULE_ONLY});
    read_server_list(r, root, "excludeMCPServers", (Rule){.kind = RULE_OFF});
    read_tool_list(r, root, "excludeTools", RULE_HIDE, gemini_names);
}

static void read_gemini_switches(Reader *r, Span root) {
    for (SpanIter it = span_iter(root); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        if (!document_flag(r->document, document_typed(r->document, root, name, SPAN_OBJECT), "enabled",
                           true))
            add(r, (Rule){RULE_OFF, .names = list_of(name)});
    }
}

static Verdict policy_verdict(Span rule) {
    Span decision = span_get(rule, "decision");
    return span_is_string(decision, "allow") ? ALLOWS : span_is_string(decision, "ask_user") ? ASKS : DENIES;
}

/* Adds the tools that a rule of a policy names. One for the shell, or only for planning, names none. */
static void add_policy_tools(Reader *r, Span rule, GPtrArray *patterns) {
    g_auto(GStrv) modes = document_list(r->document, rule, "modes");
    if (span_get(rule, "commandPrefix").data || span_get(rule, "commandRegex").data ||
        (modes && *modes && !modes[1] && g_str_equal(*modes, "plan")))
        return;
    g_autofree char *server = document_string(r->document, rule, "mcpName");
    g_autofree char *one = span_string(span_get(rule, "toolName"));
    g_auto(GStrv) tools = one ? list_of(one) : document_list(r->document, rule, "toolName");
    for (const char *const *tool = tools ? (const char *const *)tools : NAMES("*"); *tool; tool++)
        g_ptr_array_add(patterns, server ? g_strconcat("mcp_", server, "_", *tool, NULL) : g_strdup(*tool));
}

/* A milder rule of a higher priority wins, unless it holds only for some calls. */
static GStrv policy_exceptions(Reader *r, Span rules, Span rule) {
    GPtrArray *except = g_ptr_array_new();
    for (SpanIter it = span_iter(rules); span_next(&it);) {
        bool wins =
            policy_verdict(it.value) < policy_verdict(rule) &&
            span_number(span_get(it.value, "priority"), 0) > span_number(span_get(rule, "priority"), 0);
        for (const char *const *key =
                 NAMES("argsPattern", "toolAnnotations", "modes", "subagent", "interactive");
             *key; key++)
            wins &= !span_get(it.value, *key).data;
        if (wins)
            add_policy_tools(r, it.value, except);
    }
    return list_finish(except);
}

static void read_gemini_policy(Reader *r, Span root) {
    Span rules = document_typed(r->document, root, "rule", SPAN_ARRAY);
    for (SpanIter it = span_iter(rules); span_next(&it);) {
        g_autoptr(GPtrArray) patterns = g_ptr_array_new();
        add_policy_tools(r, it.value, patterns);
        for (guint i = 0; i < patterns->len; i++)
            add(r, (Rule){kind_of[policy_verdict(it.value)], .pattern = patterns->pdata[i],
                          .except = policy_exceptions(r, rules, it.value), .forms = gemini_names});
    }
}

/* The tools that a server's member of a profile sets to `value`. */
static GStrv zed_tools(Reader *r, Span server, bool value) {
    GPtrArray *names = g_ptr_array_new();
    for (SpanIter it = span_iter(document_map(r->document, server, "tools")); span_next(&it);)
        if (span_is_true(it.value) == value)
            g_ptr_array_add(names, span_string(it.key));
    return list_finish(names);
}

/* Only the profile that a conversation starts with: Zed's own "ask" and "minimal" switch off every server. */
static void read_zed_profile(Reader *r, Span agent) {
    g_autofree char *chosen = document_string(r->document, agent, "default_profile");
    Span profile = span_get(span_get(agent, "profiles"), chosen ? chosen : "write");
    bool all = document_flag(r->document, profile, "enable_all_context_servers", true);
    GPtrArray *listed = g_ptr_array_new();
    for (SpanIter it = span_iter(document_map(r->document, profile, "context_servers")); span_next(&it);) {
        char *name = span_string(it.key);
        g_ptr_array_add(listed, name);
        g_auto(GStrv) tools = zed_tools(r, it.value, !all);
        GString *json = g_string_new("{");
        write_list(json, all ? "excludeTools" : "includeTools", tools);
        write_object_end(json);
        add(r, (Rule){RULE_OVERRIDE, .names = list_of(name), .json = g_string_free(json, FALSE)});
    }
    g_auto(GStrv) names = list_finish(listed);
    if (!all)
        add(r, (Rule){RULE_ONLY, .names = g_steal_pointer(&names)});
}

static bool has_items(Span list) {
    SpanIter it = span_iter(list);
    return span_next(&it);
}

static void read_zed(Reader *r, Span root) {
    Span agent = span_get(root, "agent");
    read_zed_profile(r, agent);
    Span tools = document_map(r->document, span_get(agent, "tool_permissions"), "tools");
    for (SpanIter it = span_iter(tools); span_next(&it);) {
        Span mode = span_get(it.value, "default");
        bool denies = span_is_string(mode, "deny") || has_items(span_get(it.value, "always_deny"));
        bool asks =
            (mode.data && !span_is_string(mode, "allow")) || has_items(span_get(it.value, "always_confirm"));
        if (denies || mode.data || asks)
            add(r, (Rule){denies ? RULE_HIDE
                          : asks ? RULE_ASK
                                 : RULE_ALLOW,
                          .pattern = span_string(it.key), .forms = zed_names});
    }
}

/* An object holds verdicts by argument, of which the strictest counts for the whole tool. */
static Verdict opencode_verdict(Span value) {
    if (span_type(value) != SPAN_OBJECT && span_type(value) != SPAN_ARRAY)
        return span_is_true(value) || span_is_string(value, "allow") ? ALLOWS
               : span_is_string(value, "ask")                        ? ASKS
                                                                     : DENIES;
    Verdict strictest = ALLOWS;
    for (SpanIter it = span_iter(value); it.in_object && span_next(&it);) {
        Verdict own = opencode_verdict(it.value);
        strictest = MAX(strictest, own);
    }
    return strictest;
}

/* Of the patterns that match a tool, the last one wins. */
static void read_opencode_map(Reader *r, Span map) {
    for (SpanIter it = span_iter(map); it.in_object && span_next(&it);) {
        Verdict verdict = opencode_verdict(it.value);
        GPtrArray *except = g_ptr_array_new();
        for (SpanIter later = it; span_next(&later);)
            if (opencode_verdict(later.value) < verdict)
                g_ptr_array_add(except, span_string(later.key));
        add(r, (Rule){kind_of[verdict], .pattern = span_string(it.key), .except = list_finish(except),
                      .forms = opencode_names});
    }
}

static void read_opencode(Reader *r, Span root) {
    /* "build" is the agent that a conversation starts with. */
    Span scopes[] = {root, span_get(span_get(root, "agent"), "build")};
    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++) {
        Span permission = document_member(r->document, scopes[i], "permission");
        read_opencode_map(r, document_member(r->document, scopes[i], "tools"));
        read_opencode_map(r, permission);
        Verdict for_all = span_type(permission) == SPAN_STRING ? opencode_verdict(permission) : ALLOWS;
        if (for_all != ALLOWS)
            add(r, (Rule){kind_of[for_all], .pattern = g_strdup("*"), .forms = opencode_names});
    }
}

static void read_goose(Reader *r, Span root) {
    read_tool_list(r, span_get(root, "user"), "never_allow", RULE_HIDE, goose_names);
    read_tool_list(r, span_get(root, "user"), "ask_before", RULE_ASK, goose_names);
    read_tool_list(r, span_get(root, "user"), "always_allow", RULE_ALLOW, goose_names);
}

static void read_entries_as_rules(Reader *r, Span root, bool for_user_files) {
    for (const char *const *key = NAMES("mcpServers", "mcp_servers", "context_servers", "mcp"); *key; key++)
        for (SpanIter it = span_iter(span_get(root, *key)); it.in_object && span_next(&it);) {
            g_autofree char *name = span_string(it.key);
            g_autoptr(GString) json = g_string_new("{");
            if (restrictions_copy(json, it.value, false))
                add(r, (Rule){RULE_OVERRIDE, .names = list_of(name),
                              .json = g_strconcat(json->str, "}", NULL), .for_user_files = for_user_files});
        }
}

static void read_overrides(Reader *r, Span root) {
    read_entries_as_rules(r, root, false);
}

static void read_replacements(Reader *r, Span root) {
    read_entries_as_rules(r, root, true);
}

void rule_formats_read(GPtrArray *rules, Document *document, unsigned holds, const char *file,
                       const char *folder) {
    static const struct {
        FileContents contents;
        void (*read)(Reader *r, Span root);
    } formats[] = {
        {HOLDS_OVERRIDES, read_overrides},         {HOLDS_REPLACEMENTS, read_replacements},
        {HOLDS_CLAUDE_RULES, read_claude},         {HOLDS_CLAUDE_MANAGED, read_claude_managed},
        {HOLDS_CURSOR_RULES, read_cursor},         {HOLDS_VSCODE_RULES, read_vscode},
        {HOLDS_GEMINI_RULES, read_gemini},         {HOLDS_GEMINI_SWITCHES, read_gemini_switches},
        {HOLDS_GEMINI_POLICY, read_gemini_policy}, {HOLDS_ZED_RULES, read_zed},
        {HOLDS_OPENCODE_RULES, read_opencode},     {HOLDS_GOOSE_RULES, read_goose},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (holds & formats[i].contents)
            formats[i].read(&(Reader){rules, document, file, folder}, document_root(document));
}
