/* host_configs.h: the servers in the config files of MCP hosts, rewritten to mean the same in the store.
 * No file is ever written. */
#pragma once
#include "store/tables/registrations.h"

typedef struct {
    Registration *row;
    char *path;
    const char *host;
    /* It is from a project's own file, which may have come with a cloned repository, and would run a command
     * or read variables. */
    bool needs_trust;
} HostEntry;

typedef struct {
    GPtrArray *entries; /* of HostEntry; of two with one id and project, hosts prefer the first */
    GPtrArray *files;   /* the paths that held any */
    GPtrArray *errors;  /* of text: the files that could not be read */
    GPtrArray *notes;   /* of text */
} HostConfigs;

/* Reads one file or, with a NULL `path`, those of every known host and of the current folder. */
HostConfigs host_configs_read(const char *path);
void host_configs_clear(HostConfigs *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostConfigs, host_configs_clear)

/* A stored entry for the same server, with the restrictions of this one added. NULL if it has them all. */
char *host_entry_restrict(const HostEntry *self, const char *stored_entry);
