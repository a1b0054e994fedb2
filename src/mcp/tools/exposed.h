/* exposed.h: the backends' tools that a host sees beside the meta-tools, by `switchboard.expose`.
 *
 * An MCP App knows its server's tools by their own names, and a host lets it call only what is listed. So for
 * a host that draws apps, the tools of a server with an exposed app are also listed under those names, marked
 * as for apps alone.
 *
 * Ownership: what these give points into the Scope, unless it says otherwise.
 * Threads:   any. */
#pragma once
#include "catalog/scope.h"
#include "protocol/revision.h"

bool exposes_any(const Config *config);
/* Writes the definitions into an open array. `apps` says that the host draws them. */
void exposed_write(const Scope *scope, bool apps, Revision host, GString *out);
/* It changes whenever what they write may. */
void exposed_digest(const Scope *scope, char digest[HASH_SIZE]);
/* Whether a server with exposed tools has yet to list them for the first time. */
bool exposed_is_pending(const Scope *scope);

/* The id of the tool that a host calls by `name`, which the caller frees; or NULL. It may be one that is
 * withheld, or that its server has yet to list: the call finds that out. */
char *exposed_resolve(const Scope *scope, bool apps, const char *name, bool *by_app);

/* The server of the exposed tool that names this `ui://` resource, which need not be listed; or NULL. Sets
 * `own_uri`, which the caller frees, if the server knows it by another. */
const Server *exposed_app_server(const Scope *scope, const char *uri, char **own_uri);
/* In a table from URIs to the servers that a read goes to, gives those of apps to the apps' servers. */
void exposed_claim_apps(const Scope *scope, GHashTable *readers);
/* It has an output schema or an app. */
bool exposed_needs_whole_result(const Tool *tool);
