#include "ingest/switch.h"

#include "base/json/writer.h"
#include "config/formats/splice.h"
#include "config/hosts/server_file.h"
#include "config/spec_read.h"
#include "ingest/pipeline.h"
#include "ingest/reconcile.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SWITCH_KEYS "disabled", "enabled", "isActive"

static bool fail_still_off(const ServerSpec *spec, GError **error) {
    return fail(
        error, SB_ERROR_CONFLICT,
        "\"%s\" is switched off by a host's own settings or by another key of its entry; change that there",
        spec->id);
}

/* An import keeps the host's rules beside the entry, and one of them may be what switches it off. */
static void write_imported_on(GString *out, Span imported) {
    write_object(out, IMPORTED_KEY);
    write_members(out, imported, NAMES("rules"));
    write_array(out, "rules");
    for (SpanIter it = span_iter(span_get(imported, "rules")); span_next(&it);) {
        write_object(out, NULL);
        write_members(out, it.value, NAMES(SWITCH_KEYS));
        write_object_end(out);
    }
    write_array_end(out);
    write_object_end(out);
}

static char *switched_entry(Span entry, bool on) {
    Span imported = span_get(entry, IMPORTED_KEY);
    GString *out = g_string_new("{");
    write_members(out, entry, NAMES(SWITCH_KEYS, on ? IMPORTED_KEY : NULL));
    if (!on)
        write_bool(out, "disabled", true);
    else if (imported.data)
        write_imported_on(out, imported);
    write_object_end(out);
    return g_string_free(out, FALSE);
}

static bool switch_registered(Store *store, const ServerSpec *spec, bool on, AuditActor actor,
                              GError **error) {
    g_autoptr(GPtrArray) rows = registrations_list(store, error);
    for (guint i = 0; rows && i < rows->len; i++) {
        Registration *row = rows->pdata[i];
        if (row->number != spec->registration)
            continue;
        g_autofree char *before = row->entry;
        row->entry = switched_entry(span_of(before), on);
        g_autoptr(ServerSpec) after = registration_spec(row, error);
        if (after && on && after->disabled)
            return fail_still_off(spec, error);
        return after && registration_update(store, row, &(ChangeNote){.actor = actor}, error);
    }
    return rows && fail(error, SB_ERROR_NOT_FOUND, "\"%s\" has just been removed", spec->id);
}

/* Adds to `keys` those that lead from `object` to `value`, a span inside it. */
static void add_keys_to(GStrvBuilder *keys, Span object, Span value) {
    for (SpanIter it = span_iter(object); it.in_object && span_next(&it);) {
        if (value.data < it.value.data || value.data >= it.value.data + it.value.size)
            continue;
        g_autofree char *key = span_string(it.key);
        g_strv_builder_add(keys, key);
        if (value.data != it.value.data)
            add_keys_to(keys, it.value, value);
        return;
    }
}

static bool splice_switch(GString *text, const ServerFile *file, Span entry, bool on, GError **error) {
    for (const char *const *key = NAMES(SWITCH_KEYS); *key; key++) {
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        add_keys_to(builder, document_root(file->document), entry);
        g_strv_builder_add(builder, *key);
        g_auto(GStrv) keys = g_strv_builder_end(builder);
        const char *const *path = (const char *const *)keys;
        if (!on)
            return splice_set(text, file->path, path, span_of("true"), error);
        if (!splice_remove(text, file->path, path, error))
            return false;
    }
    return true;
}

static bool is_namesake(const ServerSpec *spec, const ServerSpec *other) {
    return g_str_equal(spec->id, other->id) && spec->tier == other->tier &&
           g_strcmp0(spec->owner, other->owner) == 0;
}

static bool edit_text(GString *text, const char *path, const ServerSpec *spec, bool on, GError **error) {
    g_autoptr(Document) document = document_parse(path, text->str, text->len, error);
    g_autoptr(ServerFile) file = document ? server_file_read(document, path, error) : NULL;
    if (!file)
        return false;
    /* The host would lose the server too, or refuse its file for a key that it does not know. */
    if (file->app != &host_app_unknown)
        return fail(error, SB_ERROR_CONFLICT,
                    "\"%s\" comes from %s, a host's own file; switch it %s in that host", spec->id, path,
                    on ? "on" : "off");
    Span owners = span_get(document_root(document), spec->tier == TIER_USER ? "users" : "channels");
    g_autoptr(GPtrArray) entries = spec->owner ? server_file_entries_in(file, span_get(owners, spec->owner))
                                               : g_ptr_array_ref(file->entries);
    for (guint i = 0; i < entries->len; i++) {
        const FileEntry *entry = entries->pdata[i];
        if (g_str_equal(entry->id, spec->id))
            return splice_switch(text, file, entry->entry, on, error);
    }
    return fail(error, SB_ERROR_NOT_FOUND, "\"%s\" has just been removed from %s", spec->id, path);
}

/* Through a link, as dotfiles are kept, and with the mode that it had. */
static bool replace_file(const char *path, const GString *text, GError **error) {
    g_autofree char *target = realpath(path, NULL);
    struct stat before;
    if (!target || stat(target, &before) != 0 || access(target, W_OK) != 0)
        return fail(error, SB_ERROR_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    return g_file_set_contents_full(target, text->str, (gssize)text->len, G_FILE_SET_CONTENTS_CONSISTENT,
                                    (int)(before.st_mode & 0777), error);
}

static bool switch_in_file(const char *path, const ServerSpec *spec, bool on, GError **error) {
    g_autofree char *bytes = NULL;
    size_t size = 0;
    if (!g_file_get_contents(path, &bytes, &size, error))
        return false;
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    g_autoptr(Config) after =
        edit_text(text, path, spec, on, error) ? config_parse(path, text->str, text->len, error) : NULL;
    for (guint i = 0; after && on && i < after->servers->len; i++) {
        const ServerSpec *edited = after->servers->pdata[i];
        if (is_namesake(spec, edited) && edited->disabled)
            return fail_still_off(spec, error);
    }
    return after && replace_file(path, text, error);
}

bool ingest_switch(Ingest *self, const StatusQuery *query, bool on, AuditActor actor, Switched *outcome,
                   GError **error) {
    *outcome = (Switched){0};
    LOCK(&self->switching);
    g_autoptr(GPtrArray) statuses = ingest_statuses(self, query);
    if (!statuses->len)
        return fail(error, SB_ERROR_NOT_FOUND, "there is no server \"%s\" in the %s tier", query->id,
                    tier_name(query->tier));
    const Status *status = statuses->pdata[0];
    const ServerSpec *spec = status->spec;
    if (!status->server && statuses->len > 1)
        return fail(error, SB_ERROR_CONFLICT, "%u projects have a server \"%s\"; run this in its folder",
                    statuses->len, spec->id);
    /* A registration may be off here alone, by this project's settings, and is then still disabled for all.
     */
    if (spec->disabled != on && (on || status->in_file))
        return true;
    g_autoptr(Catalog) catalog = ingest_catalog(self);
    const char *path = status->in_file ? catalog->config->path : NULL;
    if (!(path ? switch_in_file(path, spec, on, error)
               : switch_registered(self->store, spec, on, actor, error)))
        return false;
    *outcome = (Switched){true, g_strdup(path)};
    return true;
}
