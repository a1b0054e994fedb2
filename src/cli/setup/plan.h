/* plan.h: what `setup` will do: which entries leave which hosts' files, and what Switchboard serves for them.
 *
 * All hosts share one store, so every host's files are read, also those that will not be changed. An entry
 * moves only if it goes on working and nothing that a host denies comes within that host's reach.
 *
 * Ownership: a SetupPlan owns all that it points to, but for its options.
 * Threads:   one at a time. */
#pragma once
#include "backend/backends.h"
#include "cli/command.h"
#include "cli/host_configs.h"

#define OWN_NAME "switchboard"

typedef struct {
    const ServerFile *source;
    bool chosen;
    bool refuses_us;      /* its host's rules would switch our entry off */
    bool asks_for_us;     /* its host would ask before each of our calls */
    char *obstacle;       /* why none of its entries can move; or NULL */
    const FileEntry *own; /* Switchboard's, if it has one */
} PlannedFile;

typedef struct PlannedServer PlannedServer;

typedef struct {
    const HostEntry *host;
    PlannedFile *file;
    ServerSpec *spec;      /* NULL if it cannot be read */
    GStrv variables;       /* that it takes from its host's environment */
    PlannedServer *server; /* NULL if it has no `spec`, or may not be trusted */
    char *stays;           /* why; NULL if it moves */
} PlannedEntry;

/* One server, however many entries and names it has. */
struct PlannedServer {
    char *identity;
    Registration *row; /* its `number` is 0 until it is registered; NULL for one of the config file */
    bool changed;      /* `row` has more than the store's */
    ServerSpec *spec;  /* NULL while none of its entries can be used */
    GStrv variables;
    GPtrArray *entries; /* of PlannedEntry, borrowed */
    ToolList listed;    /* by the check */
};

typedef struct {
    const Invocation *invocation;
    const Config *config;
    const HostConfigs *found;
    char *const *hosts; /* those to change; NULL for all */
    bool trust;         /* the project's own files */
} PlanOptions;

typedef struct {
    PlanOptions options;
    GPtrArray *files, *entries, *servers;
} SetupPlan;

/* Starts nothing and writes nothing. Takes `rows` (of Registration; may be NULL). */
SetupPlan *setup_plan_new(const PlanOptions *options, GPtrArray *rows);
void setup_plan_free(SetupPlan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SetupPlan, setup_plan_free)

/* The first reason counts. */
void plan_keep_entry(PlannedEntry *entry, const char *format, ...) G_GNUC_PRINTF(2, 3);
void plan_keep_server(PlannedServer *server, const char *why);
void plan_keep_file(SetupPlan *self, PlannedFile *file, const char *why);

bool plan_moves_server(const PlannedServer *server);
bool plan_moves_from(const SetupPlan *self, const PlannedFile *file);
guint plan_count_moving(const SetupPlan *self);
/* Whether it is, or will be, among Switchboard's servers. */
bool plan_serves(const PlannedServer *server);

/* Goes through a GPtrArray that holds no NULL. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOR_EACH(Type, item, array)                                                              \
    for (Type * item, **item##_at = (Type **)(array)->pdata;                                     \
         item##_at && item##_at < (Type **)(array)->pdata + (array)->len && (item = *item##_at); \
         item##_at++)
// NOLINTEND(bugprone-macro-parentheses)
