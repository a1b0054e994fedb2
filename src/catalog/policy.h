/* policy.h: each tool's standing, from its own definition, its server's restrictions and `governance`. */
#pragma once
#include "catalog/listing.h"

/* A tool's standing once the config has had its word. */
typedef struct {
    Traits traits;
    bool hidden;   /* behaves as if it did not exist */
    bool for_apps; /* its server's MCP Apps may call it, even if it is hidden from the model */
    bool ask;      /* each call is put to the person, whatever the gates say */
} Policy;

/* One for each of the listing's tools. Sets `unmatched` to a sentence for each rule that was written for this
 * server and names none of its tools. The caller frees both. */
Policy *policies_for(const ServerSpec *spec, const Listing *listing, const Config *config, GStrv *unmatched);
/* Among the NULL-terminated `names`, the tool that a name of no tool was surely meant for; or -1. */
int policy_misspelt_tool(const char *pattern, const char *const *names);
/* A sentence for each `governance` or `access` rule that names none of the `specs` (of ServerSpec). */
GStrv policy_rules_without_server(const Config *config, const GPtrArray *specs);
