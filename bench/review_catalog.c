/* Reviews a catalog file as ingest would, with no store, and prints a line of JSON for each tool.
 * bench/governance.py reads it. */
#include "base/json/writer.h"
#include "base/platform.h"
#include "review/review.h"

#include <stdio.h>

static void print_tool(const Tool *tool) {
    g_autoptr(GString) out = g_string_new("{");
    write_string(out, "id", tool->id);
    write_bool(out, "read_only", tool->traits.read_only);
    write_bool(out, "destructive", tool->traits.destructive);
    write_bool(out, "pii", tool->traits.pii);
    write_string(out, "withheld", tool->reason);
    printf("%s}\n", out->str);
}

static bool review_file(const char *path, GError **error) {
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
        review_listing_alone(listing);
        for (size_t i = 0; i < listing->count; i++)
            print_tool(&listing->tools[i]);
    }
    return true;
}

int main(int argc, char **argv) {
    platform_init();
    g_autoptr(GError) error = NULL;
    if (argc == 2 && review_file(argv[1], &error))
        return 0;
    g_printerr("%s\n", error ? error->message : "usage: review_catalog CATALOG");
    return 1;
}
