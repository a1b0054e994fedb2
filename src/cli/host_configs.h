/* host_configs.h: the servers in the config files of MCP hosts, rewritten to mean the same in the store.
 * No file is ever written. */
#pragma once
#include "config/hosts/server_file.h"
#include "store/tables/registrations.h"

typedef struct {
    Registration *row;
    const ServerFile *file;
    const FileEntry *read;
    const char *host;
    bool untrusted;     /* it is from a project's own file, which may have come with a cloned repository */
    bool runs_or_reads; /* it would run a command, or read a variable or a file */
} HostEntry;

typedef struct {
    GPtrArray *entries; /* of HostEntry; of two with one id and project, hosts prefer the first */
    GPtrArray *sources; /* of ServerFile: all that were read */
    GPtrArray *files;   /* the paths that held any */
    GPtrArray *unread;  /* the HostApp of each error */
    GPtrArray *errors;  /* of text: the files that could not be read */
    GPtrArray *notes;   /* of text */
} HostConfigs;

/* Reads one file or, with a NULL `path`, those of every known host and of the current folder. */
HostConfigs host_configs_read(const char *path);
void host_configs_clear(HostConfigs *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HostConfigs, host_configs_clear)

/* An entry's restrictions, those of its own members first, as a JSON array of rules (see hosts/rules.h). It
 * leaves out what `stored_entry` says in the same members and, with `tools_only`, what would switch it off.
 */
char *host_entry_rules(const HostEntry *self, const char *stored_entry, bool tools_only);
/* Each changes a stored entry, and gives whether it lacked any of this. */
bool stored_entry_add_rules(char **entry, Span rules);
/* So that the rules which this host has for it in any project hold too. */
bool stored_entry_add_host(char **entry, const HostEntry *also);
