#include "config/hosts/apps.h"

#include "base/text.h"
#include "config/folders.h"

#include <string.h>

#ifdef __APPLE__
#define APPS_FOLDER "~/Library/Application Support"
#define CLAUDE_ADMIN "/Library/Application Support/ClaudeCode"
#define GEMINI_ADMIN "/Library/Application Support/GeminiCli"
#else
#define APPS_FOLDER g_get_user_config_dir()
#define CLAUDE_ADMIN "/etc/claude-code"
#define GEMINI_ADMIN "/etc/gemini-cli"
#endif

#define PATHS(...)                \
    .paths = (const HostPath[]) { \
        __VA_ARGS__, {            \
            0                     \
        }                         \
    }
#define USER(folder, name, holds, variable) \
    { LEVEL_USER, folder, name, holds, variable }
#define ADMIN(folder, name, holds, variable) \
    { LEVEL_ADMIN, folder, name, holds, variable }
#define PROJECT(name, holds) \
    { LEVEL_PROJECT, "", name, holds, NULL }
#define MERGED (HOLDS_SERVERS | HOLDS_OVERRIDES)

// clang-format off
const HostApp host_apps[] = {
    {"claude-code", "Claude Code", "mcpServers", .unset = UNSET_STAYS, .timeout = TIMEOUT_MILLISECONDS_FROM_1000, PATHS(
        USER("~", ".claude.json", HOLDS_SERVERS | HOLDS_CLAUDE_RULES, "CLAUDE_CONFIG_DIR"),
        USER("~/.claude", "settings.json", HOLDS_CLAUDE_RULES, "CLAUDE_CONFIG_DIR"),
        USER("~/.claude", "settings.local.json", HOLDS_CLAUDE_RULES, "CLAUDE_CONFIG_DIR"),
        ADMIN(CLAUDE_ADMIN, "managed-settings.json", HOLDS_CLAUDE_RULES, NULL),
        ADMIN(CLAUDE_ADMIN, "managed-mcp.json", HOLDS_SERVERS | HOLDS_CLAUDE_MANAGED, NULL),
        PROJECT(".mcp.json", HOLDS_SERVERS),
        PROJECT(".claude/settings.json", HOLDS_CLAUDE_RULES),
        PROJECT(".claude/settings.local.json", HOLDS_CLAUDE_RULES))},
    {"claude-desktop", "Claude Desktop", "mcpServers", SYNTAX_NONE, .expands_as_config = true, .unset = UNSET_STAYS, PATHS(
        USER("APPS/Claude", "claude_desktop_config.json", HOLDS_SERVERS, NULL))},
    {"cursor", "Cursor", "mcpServers", .unset = UNSET_STAYS, .tight_comments = true, PATHS(
        USER("~/.cursor", "mcp.json", HOLDS_SERVERS, NULL),
        USER("~/.cursor", "cli-config.json", HOLDS_CURSOR_RULES, NULL),
        PROJECT(".cursor/mcp.json", HOLDS_SERVERS | HOLDS_REPLACEMENTS),
        PROJECT(".cursor/cli.json", HOLDS_CURSOR_RULES))},
    {"vscode", "VS Code", "servers", .unset = UNSET_STAYS, .tight_comments = true, PATHS(
        USER("APPS/Code/User", "mcp.json", HOLDS_SERVERS, NULL),
        USER("APPS/Code/User", "settings.json", HOLDS_SERVERS | HOLDS_VSCODE_RULES, NULL),
        USER("APPS/Code/User/profiles", "*/mcp.json", HOLDS_SERVERS, NULL),
        PROJECT(".vscode/mcp.json", HOLDS_SERVERS),
        PROJECT(".vscode/settings.json", HOLDS_SERVERS | HOLDS_VSCODE_RULES))},
    {"copilot", "Copilot CLI", "mcpServers", SYNTAX_BARE, .unset = UNSET_STAYS, .timeout = TIMEOUT_MILLISECONDS, PATHS(
        USER("~/.copilot", "mcp-config.json", HOLDS_SERVERS, "COPILOT_HOME"),
        USER("~/.copilot", "config.json", HOLDS_CLAUDE_RULES, "COPILOT_HOME"),
        USER("~/.copilot", "settings.json", HOLDS_CLAUDE_RULES, "COPILOT_HOME"),
        PROJECT(".github/mcp.json", HOLDS_SERVERS | HOLDS_REPLACEMENTS))},
    {"windsurf", "Windsurf", "mcpServers", .unset = UNSET_STAYS, PATHS(
        USER("~/.codeium/windsurf", "mcp_config.json", HOLDS_SERVERS, NULL),
        USER("~/.config/devin", "mcp_config.json", HOLDS_SERVERS, NULL),
        USER("~/.config/devin", "config.json", HOLDS_CLAUDE_RULES, NULL),
        PROJECT(".devin/mcp_config.local.json", MERGED),
        PROJECT(".devin/mcp_config.json", MERGED),
        PROJECT(".devin/config.json", HOLDS_CLAUDE_RULES),
        PROJECT(".devin/config.local.json", HOLDS_CLAUDE_RULES))},
    {"gemini", "Gemini CLI", "mcpServers", SYNTAX_BARE, .unset = UNSET_EMPTY, .timeout = TIMEOUT_MILLISECONDS, PATHS(
        USER("~", ".gemini/settings.json", HOLDS_SERVERS | HOLDS_GEMINI_RULES, "GEMINI_CLI_HOME"),
        USER("~", ".gemini/mcp-server-enablement.json", HOLDS_GEMINI_SWITCHES, "GEMINI_CLI_HOME"),
        USER("~", ".gemini/policies/*.toml", HOLDS_GEMINI_POLICY, "GEMINI_CLI_HOME"),
        ADMIN(GEMINI_ADMIN, "settings.json", MERGED | HOLDS_GEMINI_RULES, NULL),
        ADMIN(GEMINI_ADMIN "/policies", "*.toml", HOLDS_GEMINI_POLICY, NULL),
        ADMIN(NULL, NULL, MERGED | HOLDS_GEMINI_RULES, "GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
        PROJECT(".gemini/settings.json", MERGED | HOLDS_GEMINI_RULES),
        PROJECT(".gemini/mcp-server-enablement.json", HOLDS_GEMINI_SWITCHES),
        {LEVEL_PROJECT, ".gemini/policies", "*.toml", HOLDS_GEMINI_POLICY, NULL})},
    {"codex", "Codex", "mcp_servers", SYNTAX_NONE, .timeout = TIMEOUT_SECONDS, PATHS(
        USER("~/.codex", "config.toml", HOLDS_SERVERS, "CODEX_HOME"),
        PROJECT(".codex/config.toml", MERGED))},
    {"zed", "Zed", "context_servers", SYNTAX_NONE, .timeout = TIMEOUT_SECONDS, PATHS(
        USER("XDG/zed", "settings.json", HOLDS_SERVERS | HOLDS_ZED_RULES, NULL),
        PROJECT(".zed/settings.json", MERGED | HOLDS_ZED_RULES))},
    {"opencode", "opencode", "mcp", SYNTAX_OPENCODE, .unset = UNSET_EMPTY, .timeout = TIMEOUT_NOT_FOR_CALLS, PATHS(
        USER("XDG/opencode", "opencode.json", MERGED | HOLDS_OPENCODE_RULES, NULL),
        USER("XDG/opencode", "opencode.jsonc", MERGED | HOLDS_OPENCODE_RULES, NULL),
        PROJECT("opencode.json", MERGED | HOLDS_OPENCODE_RULES),
        PROJECT("opencode.jsonc", MERGED | HOLDS_OPENCODE_RULES))},
    {"goose", "Goose", "extensions", SYNTAX_BARE, .literal_commands = true, .timeout = TIMEOUT_SECONDS, PATHS(
        USER("XDG/goose", "config.yaml", HOLDS_SERVERS, NULL),
        USER("XDG/goose", "permission.yaml", HOLDS_GOOSE_RULES, NULL))},
    {"cline", "Cline", "mcpServers", .unset = UNSET_STAYS, .timeout = TIMEOUT_SECONDS, .keeps_tokens = true, PATHS(
        USER("~/.cline/data/settings", "cline_mcp_settings.json", HOLDS_SERVERS, NULL),
        USER(NULL, NULL, HOLDS_SERVERS, "CLINE_MCP_SETTINGS_PATH"),
        USER("APPS/Code/User/globalStorage/saoudrizwan.claude-dev/settings", "cline_mcp_settings.json",
             HOLDS_SERVERS, NULL))},
    {"antigravity", "Antigravity", "mcpServers", SYNTAX_BARE, .unset = UNSET_STAYS, PATHS(
        USER("~/.gemini/config", "mcp_config.json", HOLDS_SERVERS, NULL),
        PROJECT(".agents/mcp_config.json", HOLDS_SERVERS | HOLDS_REPLACEMENTS))},
    {0},
};
// clang-format on

const HostApp host_app_unknown = {"other", "a host", "mcpServers", .paths = (const HostPath[]){{0}}};

static const HostPath unknown_file = {.holds = HOLDS_SERVERS | HOLDS_CLAUDE_RULES | HOLDS_GEMINI_RULES |
                                               HOLDS_ZED_RULES | HOLDS_OPENCODE_RULES};

const HostApp *host_app_named(const char *name) {
    for (const HostApp *app = host_apps; app->name; app++)
        if (g_strcmp0(app->name, name) == 0)
            return app;
    return &host_app_unknown;
}

/* NULL if only a variable names it, and that is unset. */
static char *row_folder(const HostPath *row, const char *project) {
    const char *given = row->variable ? g_getenv(row->variable) : NULL;
    if (!text_is_blank(given))
        return folders_resolve(given, NULL);
    if (!row->folder)
        return NULL;
    bool in_apps = g_str_has_prefix(row->folder, "APPS/");
    if (!in_apps && !g_str_has_prefix(row->folder, "XDG/"))
        return folders_resolve(row->folder, project);
    const char *bases[] = {g_get_user_config_dir(), APPS_FOLDER};
    g_autofree char *base = folders_resolve(bases[in_apps], NULL);
    return g_build_filename(base, strchr(row->folder, '/'), NULL);
}

GStrv host_path_files(const HostPath *row, const char *project) {
    GPtrArray *files = g_ptr_array_new();
    g_autofree char *folder = row_folder(row, project);
    const char *star = row->name ? strchr(row->name, '*') : NULL;
    if (folder && !star) {
        g_ptr_array_add(files, g_build_filename(folder, row->name, NULL));
    } else if (folder) {
        g_autofree char *parent = g_strdup_printf("%s/%.*s", folder, (int)(star - row->name), row->name);
        g_autofree char *glob = g_strndup(star, strcspn(star, "/"));
        g_autoptr(GDir) dir = g_dir_open(parent, 0, NULL);
        for (const char *name; dir && (name = g_dir_read_name(dir));)
            if (g_pattern_match_simple(glob, name))
                g_ptr_array_add(files, g_build_filename(parent, name, star + strlen(glob), NULL));
    }
    GStrv list = list_finish(files);
    list_sort(list);
    return list;
}

static bool is_in_its_place(const HostPath *row, const char *path) {
    g_auto(GStrv) files = row->level == LEVEL_PROJECT ? NULL : host_path_files(row, NULL);
    for (char **file = files; file && *file; file++)
        if (folders_same(*file, path))
            return true;
    return false;
}

static bool ends_with(const char *path, const char *folder, const char *name) {
    g_autofree char *ending = g_build_filename("/", folder, name, NULL);
    return g_str_has_suffix(path, ending);
}

static bool is_of_a_project(const HostPath *row, const char *path) {
    return row->level == LEVEL_PROJECT && ends_with(path, row->folder, row->name);
}

/* A copy elsewhere, such as in another user's home, is told by its folder or by a name that only it has. */
static bool is_a_copy(const HostPath *row, const char *path) {
    if (row->level == LEVEL_PROJECT || !row->name)
        return false;
    bool is_common =
        list_has((char **)NAMES("mcp.json", "settings.json", "config.yaml", "config.toml"), row->name);
    return ends_with(path, is_common ? strchr(row->folder, '/') : "", row->name);
}

/* Such as a second file that a user keeps in `.gemini`. */
static bool is_in_gemini_folder(const HostPath *row, const char *path) {
    return row->level == LEVEL_PROJECT && row->holds & HOLDS_GEMINI_RULES && strstr(path, "/.gemini/");
}

const HostApp *host_app_of(const char *path, const HostPath **row) {
    /* Surest first: run from the home folder, a user's file must not be taken for a project's. */
    bool (*const tests[])(const HostPath *, const char *) = {is_in_its_place, is_of_a_project, is_a_copy,
                                                             is_in_gemini_folder};
    for (size_t i = 0; path && i < G_N_ELEMENTS(tests); i++)
        for (const HostApp *app = host_apps; app->name; app++)
            for (*row = app->paths; (*row)->holds; ++*row)
                if ((*row)->holds & HOLDS_SERVERS && tests[i](*row, path))
                    return app;
    *row = &unknown_file;
    return &host_app_unknown;
}

char *host_file_project(const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_autofree char *name = g_path_get_basename(folder);
    g_autofree char *prefix = g_strconcat(name, "/", NULL);
    for (const HostApp *app = host_apps; app->name; app++)
        for (const HostPath *row = app->paths; row->holds; row++)
            if (row->level == LEVEL_PROJECT && row->holds & HOLDS_SERVERS &&
                g_str_has_prefix(row->name, prefix))
                return g_path_get_dirname(folder);
    return g_steal_pointer(&folder);
}
