#include "service/why_not.h"

#include "base/json/writer.h"

#include <string.h>

static char *explain_absent_server(const Scope *scope, const char *id) {
    const ServerSpec *found = NULL;
    for (guint i = 0; i < scope->catalog->servers->len; i++) {
        const ServerSpec *spec = ((const Server *)scope->catalog->servers->pdata[i])->spec;
        const char *own = spec->tier == TIER_USER ? scope->caller.user : scope->caller.channel;
        if (g_str_equal(spec->id, id) && (!found || g_strcmp0(spec->owner, own) == 0))
            found = spec;
    }
    if (!found)
        return g_strdup_printf("There is no server \"%s\".", id);
    if (found->disabled)
        return g_strdup_printf("Its server, %s, is disabled.", id);
    if (found->owner &&
        g_strcmp0(found->owner, found->tier == TIER_USER ? scope->caller.user : scope->caller.channel) != 0)
        return g_strdup_printf("Its server, %s, is for the %s %s alone.", id, tier_name(found->tier),
                               found->owner);
    return g_strdup_printf(
        "This caller cannot see its server, %s: an `access` rule reserves it for others, or none "
        "of the caller's presets receives it.",
        id);
}

static char *explain_hidden(const Scope *scope, const Server *server, const Tool *tool) {
    Caller caller = scope->caller;
    caller.manages = true;
    g_autoptr(Scope) unrestricted = scope_new(scope->catalog, &caller);
    return g_strdup(
        scope_tool(unrestricted, tool->id, &server)
            ? "An `access` rule reserves it for other users or groups."
            : "It is hidden, by its server's entry, by `governance`, or as a tool for apps alone.");
}

/* NULL if nothing keeps the tool from being a candidate. */
static char *explain_absence(const Scope *scope, const Query *query, const char *tool_id) {
    const char *dot = strchr(tool_id, '.');
    if (!dot)
        return g_strdup("That is no tool's id, which has the form server.tool.");
    g_autofree char *server_id = g_strndup(tool_id, dot - tool_id);
    const Server *server = scope_server(scope, server_id);
    if (!server)
        return explain_absent_server(scope, server_id);
    if (!server->listing)
        return g_strdup_printf(
            "Its server, %s, has not listed its tools for this caller: it is down, starting, or "
            "needs a sign-in.",
            server_id);
    const Tool *tool = listing_find(server->listing, dot + 1);
    if (!tool)
        return g_strdup_printf("The server %s lists no tool \"%s\" for this caller.", server_id, dot + 1);
    if (server_policy(server, tool)->hidden)
        return explain_hidden(scope, server, tool);
    if (list_has(query->exclude, tool_id))
        return g_strdup("The search excluded it.");
    return gate_access(scope, server, tool, query->flags) > ACCESS_NEEDS_FLAG
               ? gate_explain(scope, server, tool, query->flags)
               : NULL;
}

static bool was_candidate(const Answer *answer, const char *tool_id) {
    for (SpanIter search = span_iter(span_get(span_of(answer->explanation), "searches")); span_next(&search);)
        for (SpanIter it = span_iter(span_get(search.value, "candidates")); span_next(&it);)
            if (span_is_string(span_get(it.value, "tool_id"), tool_id))
                return true;
    return false;
}

void why_not_write(Service *service, const Scope *scope, const Query *query, const Answer *answer,
                   const char *tool_id, GString *out) {
    write_string(out, "tool_id", tool_id);
    g_autofree char *reason = explain_absence(scope, query, tool_id);
    write_string(out, "reason", reason);
    if (reason || was_candidate(answer, tool_id))
        return;
    g_autoptr(Answer) second = search_try(service, scope, query, tool_id, NULL);
    bool judged = second && was_candidate(second, tool_id);
    write_string(
        out, "reason",
        judged
            ? "It was not on the short list: other tools' names and descriptions are nearer to these words."
            : "The request asks for a tool by name, or for a list of tools, so no other was considered.");
    write_span(out, "explanation", span_of(judged ? second->explanation : NULL));
}
