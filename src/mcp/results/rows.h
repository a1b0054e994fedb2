/* rows.h: the main array of some JSON, seen as a table, so that SQL can name its columns.
 *
 * Ownership: borrows the JSON. */
#pragma once
#include "base/json/span.h"

#define MAX_COLUMNS 200

typedef struct {
    char *name;     /* unlike any other's, also to SQL, which ignores case */
    Span key;       /* as first written, where the rows are objects */
    unsigned types; /* a bit for each SpanType that it holds */
    size_t longest; /* of its values, in bytes */
} Column;

typedef struct {
    Span array;
    char *path; /* of the array, in SQLite's notation */
    size_t count;
    SpanType kind; /* of a row: an object or an array. Absent if each item is one `value`. */
    Column columns[MAX_COLUMNS];
    size_t width;
    bool too_wide;       /* there are keys that no column holds */
    GHashTable *numbers; /* a key's text to its column's number, from 1 */
} Rows;

/* NULL if there is no array with anything in it. */
Rows *rows_find(Span json);
void rows_free(Rows *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)

/* Fills `width` cells, with absent ones for what the row lacks. */
void rows_read(const Rows *self, Span row, Span *cells);
/* The name as SQL must have it: in quotes, unless it is a plain word. */
void rows_write_name(GString *out, const Column *column);
