/* Any text can be reviewed, as a listing or as a description, and its diff is safe on a terminal. */
#include "fuzz/fuzz.h"

#include "base/json/writer.h"
#include "mcp/tools/write_arguments.h"
#include "review/diff.h"
#include "review/hidden_text.h"
#include "review/review.h"

static void review(const char *tools) {
    g_autoptr(Listing) listing = listing_new("s", NULL, NULL, tools, NULL);
    if (!listing)
        return;
    review_listing_alone(listing);
    for (const Tool *tool = listing->tools; tool != listing->tools + listing->count; tool++) {
        g_assert_false(tool->traits.read_only && tool->traits.destructive);
        g_assert_true(!tool->traits.read_only || tool->hints_read_only == STATED_YES);
        g_free(write_argument_find(tool, tool->definition)); /* any object serves as arguments */
        g_assert_true((tool->status == TOOL_ADMITTED) == (tool->reason == NULL));
        g_autofree char *diff = diff_definitions((Span){0}, tool->definition);
        g_assert_true(g_utf8_validate(diff, -1, NULL));
        for (const char *at = diff; *at; at = g_utf8_next_char(at))
            g_assert_false(*at == '\r' || hidden_text_is_invisible(g_utf8_get_char(at)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    review(text);
    g_autoptr(GString) tools = g_string_new("[{\"name\":\"t\"");
    write_string(tools, "description", text ? text : "");
    review(g_string_append(tools, "}]")->str);
    return 0;
}
