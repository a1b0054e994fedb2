/* /servers: users add, change and remove servers in their own tier, with their own token. */
#include "http/routes/backends_api.h"

/* A run token is an agent's, and what the agent has read must not be able to give it new tools. */
static bool own_tier(WebRequest *request, const char *id, StatusQuery *query) {
    const Identity *identity = &request->identity;
    *query = (StatusQuery){.id = id, .one_owner = true, .tier = TIER_USER, .owner = identity->caller.user};
    if (identity->kind == IDENTITY_USER)
        return true;
    if (identity->kind == IDENTITY_ANONYMOUS)
        web_add_header(request, "WWW-Authenticate", "Bearer");
    web_refuse(request, identity->kind == IDENTITY_ANONYMOUS ? 401 : 403,
               "this needs a user's own token, from `switchboard token create --user`");
    return false;
}

static void list_servers(WebRequest *request) {
    StatusQuery query;
    if (own_tier(request, NULL, &query))
        backends_api_list(request, &query);
}

static void add_server(WebRequest *request) {
    StatusQuery query;
    if (own_tier(request, NULL, &query))
        backends_api_add(request, query.owner);
}

static void show_server(WebRequest *request) {
    g_autofree char *id = spec_id_for(request->tail);
    StatusQuery query;
    if (own_tier(request, id, &query))
        backends_api_show(request, &query);
}

static void change_server(WebRequest *request) {
    g_autofree char *id = spec_id_for(request->tail);
    StatusQuery query;
    if (own_tier(request, id, &query))
        backends_api_change(request, &query);
}

static void remove_server(WebRequest *request) {
    g_autofree char *id = spec_id_for(request->tail);
    StatusQuery query;
    if (own_tier(request, id, &query))
        backends_api_remove(request, &query);
}

const Route servers_routes[] = {
    {"GET", "/servers", GUARD_CALLER, list_servers},       {"POST", "/servers", GUARD_CALLER, add_server},
    {"GET", "/servers/*", GUARD_CALLER, show_server},      {"PUT", "/servers/*", GUARD_CALLER, change_server},
    {"DELETE", "/servers/*", GUARD_CALLER, remove_server}, {0},
};
