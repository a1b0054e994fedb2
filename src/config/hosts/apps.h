/* apps.h: the one table of MCP hosts: where each keeps its servers, where it keeps what it denies, and how it
 * reads an entry. `--config` and `mcp import` both go by it. */
#pragma once
#include "config/variables.h"

typedef enum { LEVEL_USER, LEVEL_ADMIN, LEVEL_PROJECT } FileLevel;

/* What a file holds: servers, and rules in any of the formats that rule_formats.c reads. */
typedef enum {
    HOLDS_SERVERS = 1 << 0,
    HOLDS_OVERRIDES = 1 << 1, /* its entries restrict those of the same name in the host's other files */
    HOLDS_CLAUDE_RULES = 1 << 2,
    HOLDS_CLAUDE_MANAGED = 1 << 3,
    HOLDS_CURSOR_RULES = 1 << 4,
    HOLDS_VSCODE_RULES = 1 << 5,
    HOLDS_GEMINI_RULES = 1 << 6,
    HOLDS_GEMINI_SWITCHES = 1 << 7,
    HOLDS_GEMINI_POLICY = 1 << 8,
    HOLDS_ZED_RULES = 1 << 9,
    HOLDS_OPENCODE_RULES = 1 << 10,
    HOLDS_GOOSE_RULES = 1 << 11,
    HOLDS_REPLACEMENTS = 1 << 12, /* as HOLDS_OVERRIDES, but only for the servers of the user's files */
} FileContents;

typedef struct {
    FileLevel level;
    /* From "~", "APPS" (the system's folder for programs' settings), "XDG" or "/"; a project's is from its
     * folder. */
    const char *folder;
    const char *name; /* in that folder; one part may be a glob that starts with a star */
    unsigned holds;   /* FileContents */
    const char
        *variable; /* of the environment: if set, it stands for `folder`, or for the file if that is NULL */
} HostPath;

typedef enum {
    TIMEOUT_UNSTATED,
    TIMEOUT_SECONDS,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_MILLISECONDS_FROM_1000, /* a smaller one is ignored */
    TIMEOUT_NOT_FOR_CALLS
} TimeoutUnit;

typedef struct {
    const char *name, *title;
    const char *key; /* under which it keeps its servers */
    VariableSyntax variables;
    UnsetVariable unset; /* in `env`. Unless that fails, one in `args` stays; elsewhere one always fails. */
    TimeoutUnit timeout;
    bool expands_as_config; /* it has no variables, but ${VAR} counts when its file is also ours */
    bool literal_commands;  /* variables count only in remote entries */
    bool tight_comments;    /* see env_file.h */
    bool keeps_tokens;      /* its entries' `oauth` holds live tokens, not settings */
    const HostPath *paths;  /* ends with a row that holds nothing */
} HostApp;

/* Ends with a row that has no name. Of two hosts that share a file, the first reads it. */
extern const HostApp host_apps[];
/* For a file that is no host's, such as Switchboard's own. It may hold any host's rules. */
extern const HostApp host_app_unknown;

const HostApp *host_app_named(const char *name); /* `host_app_unknown` if none is */
/* The host whose file this is, by its place or its name, and that file's row. `path` is absolute, or NULL. */
const HostApp *host_app_of(const char *path, const HostPath **row);
/* The files that a row stands for, whether or not they exist; a glob gives only those that do. `project` is
 * for a row of that level. */
GStrv host_path_files(const HostPath *row, const char *project);
/* The project that a file belongs to: its own folder, or the one above a folder such as `.vscode`. */
char *host_file_project(const char *path);
