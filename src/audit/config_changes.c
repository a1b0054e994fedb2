#include "audit/config_changes.h"

#include "base/json/writer.h"
#include "config/secrets.h"

typedef struct {
    AuditActor actor;
    RecordFunc keep;
    void *data;
} Visit;

static char *full_name(const ServerSpec *spec) {
    return g_strjoin("\n", tier_name(spec->tier), spec->id, spec->owner, NULL);
}

static GHashTable *servers_by_name(const Config *config) {
    GHashTable *servers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < config->servers->len; i++)
        g_hash_table_insert(servers, full_name(config->servers->pdata[i]), config->servers->pdata[i]);
    return servers;
}

static void visit_server(const Visit *visit, const char *action, const ServerSpec *spec) {
    g_autofree char *reaches = secrets_safe_target(spec);
    g_autoptr(GString) details = g_string_new("{");
    write_string(details, "tier", tier_name(spec->tier));
    write_string(details, "owner", spec->owner);
    write_string(details, "reaches", reaches);
    if (spec->disabled)
        write_bool(details, "disabled", true);
    write_object_end(details);
    visit->keep(&(AuditRecord){visit->actor, action, .target = spec->id, .details = details->str},
                visit->data);
}

static void visit_servers(const Visit *visit, const Config *before, const Config *config) {
    g_autoptr(GHashTable) left = servers_by_name(before);
    for (guint i = 0; i < config->servers->len; i++) {
        const ServerSpec *spec = config->servers->pdata[i];
        g_autofree char *name = full_name(spec);
        const ServerSpec *was = g_hash_table_lookup(left, name);
        if (!was || !g_str_equal(was->fingerprint, spec->fingerprint) || was->disabled != spec->disabled)
            visit_server(visit, was ? "backend.change" : "backend.add", spec);
        g_hash_table_remove(left, name);
    }
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, left);
    for (void *spec; g_hash_table_iter_next(&iter, NULL, &spec);)
        visit_server(visit, "backend.remove", spec);
}

void config_changes_visit(const Config *before, const Config *config, bool audits, RecordFunc keep,
                          void *data) {
    Visit visit = {{.kind = "config", .name = config->path, .address = g_get_host_name()}, keep, data};
    g_autoptr(GString) details = g_string_new("{");
    write_bool(details, "audit", audits);
    if (!before) {
        write_array(details, "servers");
        for (guint i = 0; i < config->servers->len; i++)
            write_string(details, NULL, ((const ServerSpec *)config->servers->pdata[i])->id);
        write_array_end(details);
    }
    write_object_end(details);
    if (!before || !g_str_equal(before->text_hash, config->text_hash))
        keep(&(AuditRecord){visit.actor, before ? "config.reload" : "config.load", .details = details->str},
             data);
    if (before)
        visit_servers(&visit, before, config);
}
