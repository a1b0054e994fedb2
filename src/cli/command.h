/* command.h: one command of the program, and what all of them share. */
#pragma once
#include "service/service.h"

typedef struct Invocation Invocation;

typedef struct {
    const char *name;      /* one or two words */
    const char *arguments; /* for the usage line */
    const char *summary;
    /* False gives exit status 1, or 2 for SB_ERROR_USAGE. `error` stays unset if all has been said. */
    bool (*run)(Invocation *invocation, GError **error);
    bool prints; /* results, and so takes --json */
} Command;

/* Each commands/NAME.c defines one of these tables, ended by an empty row. main.c lists them. */
extern const Command approve_commands[];
extern const Command audit_commands[];
extern const Command dashboard_commands[];
extern const Command doctor_commands[];
extern const Command eval_commands[];
extern const Command find_commands[];
extern const Command invoke_commands[];
extern const Command learning_commands[];
extern const Command login_commands[];
extern const Command mcp_commands[];
extern const Command mcp_import_commands[];
extern const Command mcp_switch_commands[];
extern const Command mcp_tools_commands[];
extern const Command model_commands[];
extern const Command route_commands[];
extern const Command serve_commands[];
extern const Command setup_commands[];
extern const Command stdio_commands[];
extern const Command store_commands[];
extern const Command token_commands[];

struct Invocation {
    const Command *command;
    GStrv words; /* what followed the command's name */
    /* Set by invocation_parse. */
    GStrv args;
    GStrv rest; /* what followed `--`, which `args` then leaves out; else NULL */
    char *config_path, *state_dir, *store_url;
    gboolean json;
};

#define ANY_NUMBER G_MAXINT
/* Reads the common options and the command's own (`options` may be NULL), and answers --help. `rest` is split
 * off only if the usage line shows " -- ". */
bool invocation_parse(Invocation *self, const GOptionEntry *options, int min_args, int max_args,
                      GError **error);
void invocation_clear(Invocation *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

/* For an option that is a time limit, such as "--wait". */
bool option_check_seconds(const char *option, double seconds, GError **error);

Store *invocation_store(const Invocation *self, GError **error);
/* The same, but a missing store is an error rather than made. */
Store *invocation_existing_store(const Invocation *self, GError **error);
/* For service_open: neither live nor limited to one caller. It borrows from `self`. */
ServiceOptions invocation_service_options(const Invocation *self);
/* A service that answers once, and only `caller`, which must outlive it. */
Service *invocation_service_for(const Invocation *self, const Caller *caller, GError **error);
/* Starts the service, and waits until nothing that `caller` sees is pending, showing progress. With a
 * `query`, it gives up on servers that take over `patience` seconds to start, if the others have tools for
 * it. */
void invocation_await_index(Service *service, const Caller *caller, const Query *query, double patience);
