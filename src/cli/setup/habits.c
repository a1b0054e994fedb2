#include "cli/setup/habits.h"

/* For a host whose own limit we do not know: some 25,000 tokens of prose. */
#define USUAL_BYTES 100000

// clang-format off
static const Habits habits[] = {
    {"claude-code",    SHAPE_TYPED,    GIVES_ALL,             true,  48000,       NULL,     "timeout", 0},
    {"claude-desktop", SHAPE_USUAL,    GIVES_LITTLE,          false, USUAL_BYTES, NULL,     NULL, 0},
    {"vscode",         SHAPE_TYPED,    GIVES_ALL,             true,  USUAL_BYTES, "${env:", NULL, 0},
    {"copilot",        SHAPE_COPILOT,  GIVES_LITTLE,          true,  USUAL_BYTES, "${",     "timeout", 30000},
    {"gemini",         SHAPE_USUAL,    GIVES_ALL_BUT_SECRETS, true,  38000,       "${",     "timeout", 600000},
    {"codex",          SHAPE_CODEX,    GIVES_LITTLE,          true,  38000,       NULL,     "tool_timeout_sec", 60},
    {"zed",            SHAPE_USUAL,    GIVES_ALL,             true,  USUAL_BYTES, NULL,     "timeout", 60},
    {"opencode",       SHAPE_OPENCODE, GIVES_ALL,             true,  48000,       NULL,     "timeout", 5000},
    {"goose",          SHAPE_GOOSE,    GIVES_ALL,             true,  USUAL_BYTES, NULL,     "timeout", 300},
    {"cline",          SHAPE_TYPED,    GIVES_LITTLE,          true,  USUAL_BYTES, "${env:", "timeout", 60},
    {"antigravity",    SHAPE_USUAL,    GIVES_LITTLE,          true,  USUAL_BYTES, "${",     NULL, 0},
    {NULL,             SHAPE_USUAL,    GIVES_LITTLE,          true,  USUAL_BYTES, "${env:", NULL, 0}, /* Cursor, Windsurf */
};
// clang-format on

const Habits *habits_of(const HostApp *app) {
    const Habits *row = habits;
    while (row->host && !g_str_equal(row->host, app->name))
        row++;
    return row;
}
