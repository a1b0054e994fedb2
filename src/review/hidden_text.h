/* hidden_text.h: text that a model would read and a person would not.
 *
 * Threads: any. Text is valid UTF-8. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* How the text hides something, as in "invisible characters"; NULL if it does not. */
const char *hidden_text_find(const char *text);
/* Whether a character draws nothing, and is no ordinary white space. */
bool hidden_text_is_invisible(gunichar c);
/* Letters as a model reads them: without escapes, accents, styles or invisible marks. The caller frees it. */
char *hidden_text_unmask(const char *text);
/* The readable text in its runs of Base64, hex and escapes; "" if there is none. The caller frees it. */
char *hidden_text_decode(const char *text);
