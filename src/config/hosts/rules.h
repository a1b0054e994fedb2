/* rules.h: what a host denies outside its servers' entries, gathered from all of its files.
 *
 * Behind a router those rules match nothing in the host, so each becomes a restriction of the servers that it
 * concerns. That is an object with the members that restrict an entry (see restrictions.h), and:
 *
 *   file         where it was found
 *   folder       the only project in which it holds
 *   exceptTools  tools that it leaves alone
 *   general      true if it was not written for this server alone
 *   unsupported  what cannot be honoured, if that is all that we know of it
 *
 * Threads: one at a time. */
#pragma once
#include "config/hosts/apps.h"
#include "config/jsonc.h"

typedef struct HostRules HostRules;

/* A server, as the rules know it. */
typedef struct {
    const char *name;
    Span entry;
    const char *project;  /* the only folder in which it is served; or NULL */
    bool in_project_file; /* not in one of the user's own */
    bool is_anothers;     /* only another host has it, so only the rules that name it count */
} RuleSubject;

/* A rule that allows some of one server's tools, or asks before them. It borrows from the HostRules. */
typedef struct {
    const char *file, *pattern;
    GStrv tools;                  /* names or globs */
    const char *before, *between; /* the host's name for a tool is these, each followed by a name */
} Permission;

HostRules *host_rules_new(void);
void host_rules_free(HostRules *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostRules, host_rules_free)

/* Adds those of a file that has been read already. A rule of the wrong form fails `document`. */
void host_rules_add(HostRules *self, Document *document, unsigned holds, const char *file,
                    const char *folder);
/* Adds those of the host's files for one project or, if that is NULL, the user's and the administrator's. A
 * file that exists and cannot be read is an error, since nobody can tell what it denies. */
bool host_rules_gather(HostRules *self, const HostApp *app, const char *project, GError **error);
/* The same for each of the projects that we are running in. */
bool host_rules_gather_here(HostRules *self, const HostApp *app, GError **error);
/* Every file that was looked for, found or not. Borrowed; of text. */
GPtrArray *host_rules_files(const HostRules *self);

/* Appends the server's restrictions to an open array. */
void host_rules_write(const HostRules *self, const RuleSubject *server, GString *out);
/* Of Permission: those that name the server. */
GPtrArray *host_rules_permissions(const HostRules *self, const char *name);
/* Adds to `warnings` (of text) for each rule that seems meant for one of the servers in `file`, and names
 * none. */
void host_rules_check(const HostRules *self, const char *file, char *const *names, GPtrArray *warnings);
