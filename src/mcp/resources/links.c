#include "mcp/resources/links.h"

#include "base/log.h"
#include "base/text.h"

#define KIND "link"
#define KEPT_SECONDS (7 * 86400)
/* Of one result, and of one user in all. A URI that is not kept is found as any other is. */
#define MAX_LINKS 10000

/* Hashed, since a URI may hold a secret and a row's name is not sealed. */
static char *name_link(const Identity *identity, const char *uri) {
    g_autofree char *caller = identity_key(identity);
    g_autofree char *key = g_strconcat(caller, uri, NULL);
    char name[HASH_SIZE];
    hash_text(key, name);
    return g_strdup(name);
}

static void collect(GPtrArray *names, const Identity *identity, Span block) {
    bool is_link = span_is_string(span_get(block, "type"), "resource_link");
    g_autofree char *uri = is_link ? span_string(span_get(block, "uri")) : NULL;
    if (uri && names->len < MAX_LINKS)
        g_ptr_array_add(names, name_link(identity, uri));
}

void links_remember(EphemeralWriter *writer, const Identity *identity, const Server *server, Span result) {
    Span lists[2];
    span_pick(result, NAMES("content", "messages"), lists);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (SpanIter it = span_iter(lists[0]); span_next(&it);)
        collect(names, identity, it.value);
    for (SpanIter it = span_iter(lists[1]); span_next(&it);)
        collect(names, identity, span_get(it.value, "content"));
    if (!names->len)
        return;
    const ServerSpec *spec = server->spec;
    g_autofree EphemeralEntry *entries = g_new(EphemeralEntry, names->len);
    for (guint i = 0; i < names->len; i++)
        entries[i] = (EphemeralEntry){names->pdata[i], spec->id};
    EphemeralOptions options = {.kind = KIND,
                                .seconds = KEPT_SECONDS,
                                .max_rows = MAX_LINKS,
                                .owner = {spec->definition, identity->caller.user, spec->registration}};
    g_autoptr(GError) error = NULL;
    if (!ephemeral_writer_put(writer, &options, entries, names->len, &error))
        log_debug("cannot note the links that '%s' gave: %s", spec->id, error->message);
}

const Server *links_find(EphemeralWriter *writer, const Identity *identity, const Scope *scope,
                         const char *uri) {
    g_autofree char *name = name_link(identity, uri);
    g_autofree char *server_id = ephemeral_writer_get(writer, KIND, name);
    return server_id ? scope_server(scope, server_id) : NULL;
}
