/* tool_texts: for each line {"service", "tool"} of standard input, prints the texts that the encoder reads of
 * that tool, as a JSON array. Training asks here, so that it learns from the very texts that serve.
 * A last one has its parameters for a description, as an example of a text that is no prose. */
#include "base/json/writer.h"
#include "catalog/listing.h"
#include "catalog/views.h"

#include <stdio.h>
#include <stdlib.h>

static void print_texts(Span row) {
    g_autofree char *service = span_string(span_get(row, "service"));
    g_autofree char *definition = span_dup(span_get(row, "tool"));
    g_autofree char *tools = g_strconcat("[", definition, "]", NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Listing) listing = listing_new(service, NULL, NULL, tools, &error);
    g_assert_no_error(error);
    g_auto(Views) views = views_of(service, &listing->tools[0]);
    g_autoptr(GString) out = g_string_new("[");
    for (View view = 0; view < VIEW_COUNT; view++) {
        g_autofree char *text = views_text(&views, view);
        write_string(out, NULL, text);
    }
    Views undescribed = {.service = views.service, .name = views.name, .description = views.parameters};
    g_autofree char *with_parameters = views_text(&undescribed, VIEW_DESCRIPTION);
    write_string(out, NULL, with_parameters);
    write_array_end(out);
    puts(out->str);
    fflush(stdout);
}

int main(void) {
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;)
        print_texts(span_of(g_strchomp(line)));
    free(line);
    return 0;
}
