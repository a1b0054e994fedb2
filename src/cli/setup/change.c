#include "cli/setup/change.h"

#include "base/json/fields.h"
#include "base/json/writer.h"
#include "cli/setup/exposure.h"
#include "cli/setup/own_entry.h"
#include "config/formats/merge.h"
#include "config/formats/splice.h"

#define KEYS(list) ((const char *const *)(list))

char *change_describe(const SetupPlan *plan, const PlannedFile *file) {
    g_auto(Exposure) exposure = exposure_for(plan, file);
    g_autofree char *entry = own_entry_json(plan, file, exposure.approved);
    g_auto(GStrv) keys = own_entry_keys(file);
    GString *out = g_string_new("{");
    write_string(out, "file", file->source->path);
    write_string(out, "host", file->source->app->name);
    write_list(out, "keys", keys);
    write_span(out, "entry", span_of(entry));
    write_array(out, "moved");
    FOR_EACH (PlannedEntry, moved, plan->entries) {
        if (moved->file != file || moved->stays)
            continue;
        write_object(out, NULL);
        write_list(out, "keys", moved->host->read->keys);
        write_string(out, "id", moved->server->spec->id);
        write_string(out, "project", moved->host->row->project);
        write_object_end(out);
    }
    return g_string_free(g_string_append(out, "]}"), FALSE);
}

/* Never empty, even from a journal that somebody has damaged. */
static GStrv keys_of(Span object) {
    g_auto(GStrv) keys = NULL;
    bool valid = field_list(object, "keys", &keys, NULL) && keys && *keys;
    return valid ? g_steal_pointer(&keys) : g_strdupv((char **)NAMES(OWN_NAME));
}

static const char *last_of(char **keys) {
    return keys[g_strv_length(keys) - 1];
}

/* Makes the member `value`, in the place of the member `before` if it is new. */
static bool put(GString *text, const char *name, char **keys, Span value, const char *before,
                GError **error) {
    g_autoptr(Document) document = document_parse(name, text->str, text->len, error);
    if (!document)
        return false;
    Span present = span_at(document_root(document), KEYS(keys));
    if (span_means_same(present, value))
        return true;
    return present.data ? splice_set(text, name, KEYS(keys), value, error)
                        : splice_insert(text, name, KEYS(keys), &(NewMember){value, .before = before}, error);
}

/* Neighbours go together, since each edit parses the whole file. */
static bool remove_moved(GString *text, const char *name, Span moved, GError **error) {
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) parent = NULL;
    for (SpanIter it = span_iter(moved); span_next(&it);) {
        g_auto(GStrv) keys = keys_of(it.value);
        g_autofree char *last = g_steal_pointer(&keys[g_strv_length(keys) - 1]);
        if (parent && !g_strv_equal(KEYS(parent), KEYS(keys))) {
            if (!splice_remove_all(text, name, KEYS(parent), names, error))
                return false;
            g_hash_table_remove_all(names);
        }
        g_strfreev(parent);
        parent = g_steal_pointer(&keys);
        g_hash_table_add(names, g_steal_pointer(&last));
    }
    return !parent || splice_remove_all(text, name, KEYS(parent), names, error);
}

bool change_apply(GString *text, Span change, GError **error) {
    g_autofree char *name = span_string(span_get(change, "file"));
    g_auto(GStrv) own = keys_of(change);
    g_autofree char *first = NULL;
    for (SpanIter it = span_iter(span_get(change, "moved")); !first && span_next(&it);) {
        g_auto(GStrv) keys = keys_of(it.value);
        first = g_str_equal(*keys, *own) ? g_strdup(last_of(keys)) : NULL;
    }
    return put(text, name, own, span_get(change, "entry"), first, error) &&
           remove_moved(text, name, span_get(change, "moved"), error);
}

/* Sets `any_back` if the file has one of the moved entries already. */
static bool revert_members(GString *text, Span change, const GString *before, GPtrArray *lost, bool *any_back,
                           GError **error) {
    g_autofree char *name = span_string(span_get(change, "file"));
    g_autoptr(Document) old = document_parse(name, before->str, before->len, error);
    g_autoptr(Document) now = old ? document_parse(name, text->str, text->len, error) : NULL;
    if (!now)
        return false;
    g_auto(GStrv) own = keys_of(change);
    for (SpanIter it = span_iter(span_get(change, "moved")); span_next(&it);) {
        g_auto(GStrv) keys = keys_of(it.value);
        g_autofree char *written = splice_written(before->str, name, KEYS(keys));
        NewMember member = {span_at(document_root(old), KEYS(keys)), written, last_of(own)};
        Span present = span_at(document_root(now), KEYS(keys));
        *any_back |= present.data != NULL;
        if (!member.value.data)
            return fail(error, SB_ERROR_NOT_FOUND, "its backup has no entry \"%s\"", last_of(keys));
        if (present.data && !span_means_same(present, member.value))
            g_ptr_array_add(lost, g_strdup(last_of(keys)));
        else if (!present.data && !splice_insert(text, name, KEYS(keys), &member, error))
            return false;
    }
    Span earlier = span_at(document_root(old), KEYS(own));
    if (!earlier.data)
        return splice_remove(text, name, KEYS(own), error);
    return !span_means_same(span_at(document_root(now), KEYS(own)), span_get(change, "entry")) ||
           put(text, name, own, earlier, NULL, error);
}

static bool texts_mean_same(const char *name, const GString *a, const GString *b) {
    g_autoptr(Document) first = document_parse(name, a->str, a->len, NULL);
    g_autoptr(Document) second = document_parse(name, b->str, b->len, NULL);
    return first && second && span_means_same(document_root(first), document_root(second));
}

bool change_revert(GString *text, Span change, const GString *before, GPtrArray *lost, GError **error) {
    g_autoptr(GString) after = g_string_new(before->str);
    bool is_known = change_apply(after, change, NULL);
    if (is_known && g_string_equal(text, after)) {
        g_string_assign(text, before->str);
        return true;
    }
    g_autofree char *name = span_string(span_get(change, "file"));
    /* Members put back are right in meaning. Lines put back are also in their very places, if they agree. */
    g_autoptr(GString) by_lines = merge_lines(after->str, text->str, before->str);
    bool any_back = false;
    if (!revert_members(text, change, before, lost, &any_back, error))
        return false;
    if (is_known && !any_back && texts_mean_same(name, text, by_lines))
        g_string_assign(text, by_lines->str);
    return true;
}
