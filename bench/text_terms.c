/* text_terms: for each line of standard input, prints its terms (catalog/words.h) on a line. Training asks
 * here, so that it learns from the very stems that serve. */
#include "catalog/words.h"

#include <stdio.h>
#include <stdlib.h>

int main(void) {
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        g_autofree char *text = g_utf8_make_valid(line, -1);
        g_autoptr(GArray) terms = terms_of(text);
        for (guint i = 0; i < terms->len; i++)
            printf("%u ", g_array_index(terms, Term, i));
        putchar('\n');
    }
    free(line);
    return 0;
}
