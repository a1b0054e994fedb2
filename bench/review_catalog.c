/* Reviews a catalog file as ingest would, with no store, and prints a line of JSON for each tool.
 * bench/governance.py reads it. With --features the line is the classifier's features, for training. */
#include "base/json/writer.h"
#include "base/platform.h"
#include "review/review.h"
#include "review/traits_features.h"

#include <stdio.h>

static void print_tool(const Tool *tool) {
    g_autoptr(GString) out = g_string_new("{");
    write_string(out, "id", tool->id);
    write_bool(out, "looks_read_only", tool->looks_read_only);
    write_bool(out, "destructive", tool->traits.destructive);
    write_bool(out, "pii", tool->traits.pii);
    write_string(out, "withheld", tool->reason);
    printf("%s}\n", out->str);
}

static void print_features(const Tool *tool) {
    g_autoptr(GHashTable) features = traits_features(tool);
    g_autoptr(GString) out = g_string_new("[");
    GHashTableIter it;
    g_hash_table_iter_init(&it, features);
    for (void *feature; g_hash_table_iter_next(&it, &feature, NULL);)
        write_string(out, NULL, feature);
    printf("%s]\n", out->str);
}

static bool review_file(const char *path, bool features, GError **error) {
    g_autofree char *text = NULL;
    gsize size = 0;
    Span root;
    if (!g_file_get_contents(path, &text, &size, error) || !span_parse(text, size, &root, error))
        return false;
    for (SpanIter it = span_iter(span_get(root, "servers")); span_next(&it);) {
        g_autofree char *id = span_string(span_get(it.value, "id"));
        g_autofree char *instructions = span_string(span_get(it.value, "instructions"));
        g_autofree char *tools = span_dup(span_get(it.value, "tools"));
        if (!id || !tools)
            return fail(error, SB_ERROR_INVALID, "each server needs an \"id\" and a list of \"tools\"");
        g_autoptr(Listing) listing = listing_new(id, instructions, NULL, tools, error);
        if (!listing)
            return false;
        if (!features)
            review_listing_alone(listing);
        for (size_t i = 0; i < listing->count; i++)
            (features ? print_features : print_tool)(&listing->tools[i]);
    }
    return true;
}

int main(int argc, char **argv) {
    platform_init();
    g_autoptr(GError) error = NULL;
    bool features = argc > 1 && g_str_equal(argv[1], "--features");
    if (argc == 2 + features && review_file(argv[argc - 1], features, &error))
        return 0;
    g_printerr("%s\n", error ? error->message : "usage: review_catalog [--features] CATALOG");
    return 1;
}
