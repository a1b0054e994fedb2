/* jsonc.h: a JSON file as people write it, read so that every error can name its line.
 *
 * A BOM, comments and trailing commas are blanked in place, which leaves strict JSON with every value at
 * its original offset. A parser's tree would have lost the offsets, and hidden repeated keys.
 *
 * Errors stick: after the first, readers return their fallbacks, and document_check reports it.
 * Ownership: spans live as long as their Document. Strings and lists are the caller's. */
#pragma once
#include "base/json/span.h"
#include "base/text.h"

typedef struct Document Document;

typedef enum { FORMAT_JSON, FORMAT_TOML, FORMAT_YAML } DocumentFormat;
/* By how the name ends: .toml, .yaml or .yml. Any other, and NULL, is JSON. */
DocumentFormat document_format(const char *name);

/* The top must be an object. A text of only comments and white space reads as an empty one. */
Document *document_read(const char *path, GError **error);
/* `name` stands for the file in errors. With none, errors name no place. */
Document *document_parse(const char *name, const char *text, size_t size, GError **error);
void document_free(Document *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

Span document_root(const Document *self);
/* Where the value starts in the file, if that is JSON. */
size_t document_offset(const Document *self, Span value);
void document_fail(Document *self, Span place, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool document_check(const Document *self, GError **error);
/* Gives the error, or NULL, and forgets it: for a part of the file that may fail alone. */
GError *document_take_error(Document *self);

/* Each reads one member. Absent and null give the fallback; another type, or a repeated key, is an error. */
Span document_member(Document *self, Span object, const char *key);
Span document_typed(Document *self, Span object, const char *key, SpanType type);
char *document_string(Document *self, Span object, const char *key);
GStrv document_list(Document *self, Span object, const char *key);
bool document_flag(Document *self, Span object, const char *key, bool fallback);
double document_number(Document *self, Span object, const char *key, double fallback, double min, double max);
/* The index of its value among the NULL-terminated `choices`. */
int document_choice(Document *self, Span object, const char *key, const char *const *choices, int fallback);
/* An object whose keys are names of the user's choosing, none repeated. */
Span document_map(Document *self, Span object, const char *key);
/* An object of ours, in which a key that is not among `known` is a typing mistake. */
Span document_section(Document *self, Span object, const char *key, const char *const *known);
void document_only(Document *self, Span object, const char *const *known);
/* A string, number or boolean as text, as hosts accept them in `args`, `env` and `headers`. */
char *document_scalar(Document *self, Span value, const char *what);
