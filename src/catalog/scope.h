/* scope.h: the one rule of who may see what. Search, invoke, resources, prompts, the server's instructions
 * and the front door's source list all read a Scope, and never the Catalog's own list.
 *
 * Ownership: a Scope holds a reference to its Catalog, and borrows the Caller's strings.
 * Threads:   immutable. */
#pragma once
#include "catalog/catalog.h"

typedef struct {
    const char *user;    /* NULL: anonymous, or a service */
    const char *channel; /* or NULL */
    const char *preset;  /* NULL unless it is a run */
    const char *groups;  /* those that the identity provider gave, each ending in a line break; or NULL */
    bool
        manages; /* it only looks after servers, from a shell: `access` and allowlists hide nothing from it */
} Caller;

/* By the provider's word, or by the config's. */
bool caller_in_group(const Caller *self, const Config *config, const char *group);

/* Where a caller's search or call came from. Either may be NULL, as both are on the command line. A call only
 * ever answers a search of the same caller and context. */
typedef struct {
    const char *token_id, *session;
} CallContext;

typedef struct {
    Catalog *catalog;
    Caller caller;
    const Server **servers; /* in catalog order, each id once */
    guint32 *origins;       /* their places in the catalog */
    size_t count;
    size_t prompt_chars; /* of its listings together */
    bool any_pending, any_listed;
    GPtrArray *views; /* its own copies of servers, with further tools hidden; or NULL */
} Scope;

/* The org's servers, then the channel's, then the user's, less the shadowed and the disabled. A run sees
 * those that its preset receives, and nothing if that preset is outside its user's allowlist. A user with an
 * allowlist sees a server that names its `agents` only if an allowed preset receives it.
 *
 * A tool that an `access` rule keeps from the caller is hidden in the Scope's Server, which is then a copy
 * and takes no references. A server with no other tool is left out. */
Scope *scope_new(const Catalog *catalog, const Caller *caller);
void scope_free(Scope *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scope, scope_free)

const Server *scope_server(const Scope *self, const char *id); /* NULL if out of scope */
/* NULL if there is no such tool in scope, or it is hidden. Sets `server` whenever the id names one. */
const Tool *scope_tool(const Scope *self, const char *tool_id, const Server **server);

static inline const ServerSummary *scope_summary(const Scope *self, size_t place) {
    return &self->catalog->summaries[self->origins[place]];
}

/* Whether a run of `preset` receives the server, by its `agents` and its tier. */
bool preset_receives(const Preset *preset, const ServerSpec *spec);
