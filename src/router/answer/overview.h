/* overview.h: the answer to "what is there?": the names of tools, by server, a page at a time.
 *
 * Ownership: an Overview points into its Scope. */
#pragma once
#include "router/router.h"

typedef struct {
    GPtrArray *servers; /* of Server: those asked about */
    bool named;         /* they were named, and are not simply all */
    guint page;         /* from 1 */
    /* A server has a tool about tools, which may be what was meant, so the query is searched as well. */
    bool ambiguous;
} Overview;

/* NULL unless the query is a server's name alone, or asks only what can be done. */
Overview *overview_asked(const Scope *scope, const Query *query);
void overview_free(Overview *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Overview, overview_free)

void overview_write(const Overview *self, const Scope *scope, const Query *query, GString *note);
