/* splice_format.h: what splice.c needs of each format. These do their best, and splice.c checks the result.
 */
#pragma once
#include "base/text.h"
#include "config/formats/splice.h"

typedef struct {
    void (*remove)(GString *text, const char *const *parent, GHashTable *names);
    void (*insert)(GString *text, const char *const *keys, const NewMember *member);
    char *(*written)(const char *text, const char *const *keys);
} SpliceFormat;

/* In JSON, the last key may also be a string in a list; to insert one, give no value. */
extern const SpliceFormat splice_json;
extern const SpliceFormat splice_toml, splice_yaml;

/* Inserts `addition`, with the line ends that `text` has. */
void splice_text(GString *text, size_t at, const char *addition);
/* Where each line starts, and then where the text ends. Of size_t. A byte order mark is in no line. */
GArray *splice_lines(const char *text);
#define LINE_START(lines, n) g_array_index(lines, size_t, MIN((size_t)(n), (lines)->len - 1))
/* As a JSON string, which TOML and YAML read too. With `bare`, a plain word stays as it is. */
void splice_append_key(GString *out, const char *key, bool bare);
/* The last of `keys`; the others, which the caller frees; and a set of one borrowed name. */
const char *splice_last(const char *const *keys);
GStrv splice_parent(const char *const *keys);
GHashTable *splice_only(const char *name);
/* `keys` with another last one. The caller frees it. */
GStrv splice_sibling(const char *const *keys, const char *last);
