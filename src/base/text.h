/* text.h: UTF-8 text. "Characters" are code points. Every result is the caller's to free. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* The first `max_chars` characters. */
char *text_cut(const char *text, size_t max_chars);
/* Trimmed, each run of white space made one space, then cut. NULL reads as "". */
char *text_flatten(const char *text, size_t max_chars);
/* The same, with an ellipsis after it if it was cut. */
char *text_abridge(const char *text, size_t max_chars);
/* Valid UTF-8 on one line, with no control characters: safe for a terminal or a log. */
char *text_printable(const char *text);
/* NULL, empty or only white space. */
bool text_is_blank(const char *text);
/* The bytes of the byte order mark that `text` starts with, or 0. */
size_t text_bom_size(const char *text);
/* Not empty, and fit to name an HTTP header. */
bool text_is_http_token(const char *text);

/* Lists of strings end with NULL, and a NULL list holds nothing. */
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
bool list_has(char *const *list, const char *item);
void list_sort(GStrv list);
/* Takes an array of strings and gives them as a list. */
GStrv list_finish(GPtrArray *items);
