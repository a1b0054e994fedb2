/* sole_host.h: what is known of the host, when this process has only one: what it can do, and its roots.
 *
 * A legacy backend is told a client's capabilities once, and asks for roots outside any call, so neither can
 * come from the call's own host. Under `serve` there is no such host, and the functions take NULL for that.
 *
 * Ownership: it outlives the Backends that it is given to.
 * Threads:   any. */
#pragma once
#include "base/json/span.h"
#include "base/sync.h"

typedef struct SoleHost SoleHost;

SoleHost *sole_host_new(void);
void sole_host_free(SoleHost *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SoleHost, sole_host_free)

typedef struct {
    bool forms, urls; /* the kinds of elicitation */
    bool roots;
    bool apps;   /* it draws MCP Apps */
    bool probes; /* there is no host: roots are offered only to learn which backends want them */
} HostAbilities;

/* For the sessions that are opened from now on. */
void sole_host_declare(SoleHost *self, HostAbilities abilities);
/* Until a host has declared its own, those that some caller may have. */
HostAbilities sole_host_abilities(SoleHost *self);

/* Says that the host is about to be asked for its roots, so that readers wait for the answer. */
void sole_host_doubt_roots(SoleHost *self);
/* Take it before asking. An answer ends the wait only if no doubt has come since. */
guint sole_host_doubts(SoleHost *self);
/* `result` is that of `roots/list`. If it is absent or has no list, the earlier roots stand. */
void sole_host_set_roots(SoleHost *self, guint doubts, Span result);
/* Waits a few seconds at most for roots that are in doubt. Gives their version, which is never 0. */
guint sole_host_await_roots(SoleHost *self);
/* The result for a backend's `roots/list`, at once. The caller frees it. `version` may be NULL. */
char *sole_host_roots(SoleHost *self, guint *version);

typedef struct {
    void (*changed)(void *data); /* must not block, nor watch or unwatch */
    void *data;
} RootsWatch;

void sole_host_watch(SoleHost *self, RootsWatch *watch);
/* Once this returns, `changed` is not running. */
void sole_host_unwatch(SoleHost *self, RootsWatch *watch);
