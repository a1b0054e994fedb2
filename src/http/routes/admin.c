/* /admin/backends: the operator adds, inspects, changes and removes backends. */
#include "http/routes/audit.h"
#include "http/routes/backends_api.h"

/* With no owner given, an id means the org's server or, failing that, the only one of that name. Gives the
 * statuses that `query` then borrows from, or NULL once it has refused. */
static GPtrArray *locate(WebRequest *request, const char *id, StatusQuery *query) {
    if (!backends_api_read_owner(request, query))
        return NULL;
    query->id = id;
    g_autoptr(GPtrArray) found = ingest_statuses(request->service->ingest, query);
    query->one_owner = true;
    const ServerSpec *first = NULL;
    bool several = false;
    for (guint i = 0; i < found->len && !query->owner; i++) {
        const ServerSpec *spec = ((const Status *)found->pdata[i])->spec;
        if (spec->tier == TIER_ORG)
            return g_steal_pointer(&found);
        first = first ? first : spec;
        several |= spec->tier != first->tier || !g_str_equal(spec->owner, first->owner);
    }
    if (several) {
        web_refuse(request, 409, "several owners have a server \"%s\"; add ?channel= or ?user=", id);
        return NULL;
    }
    if (first) {
        query->tier = first->tier;
        query->owner = first->owner;
    }
    return g_steal_pointer(&found);
}

static void list_backends(WebRequest *request) {
    StatusQuery query;
    if (backends_api_read_owner(request, &query))
        backends_api_list(request, &query);
}

static void add_backend(WebRequest *request) {
    backends_api_add(request, NULL);
}

static void act_on_backend(WebRequest *request, void (*act)(WebRequest *, const StatusQuery *)) {
    g_autofree char *id = spec_id_for(request->tail);
    StatusQuery query;
    g_autoptr(GPtrArray) found = locate(request, id, &query);
    if (found)
        act(request, &query);
}

static void show_backend(WebRequest *request) {
    act_on_backend(request, backends_api_show);
}

static void change_backend(WebRequest *request) {
    act_on_backend(request, backends_api_change);
}

static void remove_backend(WebRequest *request) {
    act_on_backend(request, backends_api_remove);
}

const Route admin_routes[] = {
    {"GET", "/admin/backends", GUARD_ADMIN, list_backends},
    {"POST", "/admin/backends", GUARD_ADMIN, add_backend},
    {"GET", "/admin/backends/*", GUARD_ADMIN, show_backend},
    {"PUT", "/admin/backends/*", GUARD_ADMIN, change_backend},
    {"DELETE", "/admin/backends/*", GUARD_ADMIN, remove_backend},
    {"GET", "/admin/audit", GUARD_ADMIN, audit_reply_page},
    {0},
};
