#include "mcp/tools/suggest_ids.h"

#include "base/spelling.h"

#include <string.h>

#define SHOWN 3

typedef struct {
    const Tool *tool;
    size_t distance;
} Candidate;

static int by_distance(const void *a, const void *b) {
    return (int)((const Candidate *)a)->distance - (int)((const Candidate *)b)->distance;
}

char *suggest_tool_ids(Backends *backends, const Scope *scope, const char *wanted) {
    const char *dot = strchr(wanted, '.');
    Spelling whole = spelling_of(wanted);
    Spelling name = spelling_of(dot ? dot + 1 : wanted);
    size_t limit = MAX(2, name.size / 2);
    g_autoptr(GArray) near = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (size_t s = 0; s < scope->count; s++) {
        const Server *server = scope->servers[s];
        if (backends_state(backends, server->spec, scope->caller.user) == BACKEND_SIGN_IN)
            continue;
        for (size_t t = 0; server->listing && t < server->listing->count; t++) {
            const Tool *tool = &server->listing->tools[t];
            Spelling its_id = spelling_of(tool->id);
            Spelling its_name = spelling_of(tool->name);
            /* The right name under the wrong server, or under none, is one mistake. */
            size_t as_id = spelling_distance(&whole, &its_id, limit);
            size_t as_name = spelling_distance(&name, &its_name, limit) + 1;
            Candidate candidate = {tool, MIN(as_id, as_name)};
            if (candidate.distance <= limit &&
                gate_access(scope, server, tool, (Flags){0}) <= ACCESS_NEEDS_FLAG)
                g_array_append_val(near, candidate);
        }
    }
    g_array_sort(near, by_distance);
    GString *ids = g_string_new(NULL);
    for (guint i = 0; i < MIN(near->len, SHOWN); i++)
        g_string_append_printf(ids, "%s%s", i ? ", " : "", g_array_index(near, Candidate, i).tool->id);
    return g_string_free(ids, !near->len);
}
