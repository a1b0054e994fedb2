/* host_configs.h: the servers in the config files of MCP hosts, rewritten to mean the same in the store.
 * No file is ever written. */
#pragma once
#include "store/tables/registrations.h"

typedef struct {
    Registration *row;
    char *path;
    const char *host;
    bool untrusted;     /* it is from a project's own file, which may have come with a cloned repository */
    bool runs_or_reads; /* it would run a command, or read a variable or a file */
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

/* A stored entry of the same name, with the restrictions of this one added; NULL if it has them all. With
 * `tools_only`, not those that would switch it off. */
char *host_entry_restrict(const HostEntry *self, const char *stored_entry, bool tools_only);
