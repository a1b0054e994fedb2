/* config.h: the config file, as of one reading. docs/configuration.md describes every setting.
 *
 * Ownership: counted references.
 * Threads:   immutable. A reload makes a new one. */
#pragma once
#include "config/governance.h"
#include "config/presets.h"
#include "config/spec.h"
#include "config/team/access.h"
#include "config/team/auth.h"

#define RESULT_LIMIT_VARIABLE "SWITCHBOARD_MAX_RESULT_BYTES"

typedef struct {
    bool configured;
    bool anthropic; /* else OpenAI-compatible */
    char *base_url, *model;
    char *api_key; /* or NULL */
    bool judge_always;
    double timeout_seconds; /* of one search's calls */
} LlmSettings;

/* The `switchboard` section. */
typedef struct {
    char *model_dir; /* or NULL */
    double poll_seconds;
    size_t max_result_bytes; /* 0: results are never paged */
    GStrv expose;            /* globs of tool ids (expose.h); may be NULL */

    char *public_url; /* where browsers reach `serve`, with no slash at the end; or NULL */
    GStrv allowed_origins, allowed_hosts;
    bool allow_admin_commands; /* the admin API may register commands */
    bool allow_private_urls;   /* users' own servers may be on loopback or private addresses */
    int max_user_processes;
    double user_idle_seconds;
    double drain_seconds;
    int caller_requests_per_minute, caller_max_in_flight;

    bool telemetry, learning;
    GStrv learning_groups; /* or NULL */
    Stated keep_requests;  /* unstated: only while no token has been created */
    double retention_days;
    double price_per_million_tokens, turns_per_month; /* the dashboard's assumptions */

    Stated audit; /* unstated: only under `serve` */
    bool audit_arguments;
    double audit_retention_days;
} Settings;

typedef struct {
    RefCount refs;
    char *path;                /* NULL if no file was read */
    char text_hash[HASH_SIZE]; /* tells an edit from a second reading */
    GPtrArray *servers;  /* of ServerSpec: org, channels, users, each in the file's order; the disabled too */
    GPtrArray *warnings; /* of text */
    GPtrArray *rule_files; /* the paths that a host's rules were looked for in, found or not */
    LlmSettings llm;
    Governance governance;
    Presets presets;
    AuthSettings auth;
    AccessRules access;
    Settings settings;
} Config;

/* config.json in the XDG config folder. The caller frees it. */
char *config_default_path(void);
/* A NULL `path` is the default one, which need not exist. An error names file, line and cause. */
Config *config_load(const char *path, GError **error);
/* The same, from text; `path` (may be NULL) only names it and places its workspace. */
Config *config_parse(const char *path, const char *text, size_t size, GError **error);
Config *config_ref(const Config *self);
void config_unref(Config *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

ToolSettings config_tool_settings(const Config *self, const char *server, const char *tool);
