/* big_integers.h: keeps integers past 64 bits exact in SQLite, which would round them.
 *
 * They go in as text and come out as numbers again. Within JSON, such a text has its first character written
 * as a \u escape, which SQLite decodes in a value but copies in an array or object: so there it can be told
 * from a string that had the same digits all along. */
#pragma once
#include "base/json/span.h"

#include <sqlite3.h>

#define BIG_INTEGER_ORDER "big_integer" /* a collation */

typedef struct {
    GHashTable *numbers, *strings; /* the digits that were seen as each */
} BigIntegers;

/* Also gives `db` the collation and a sum() that never overflows. `self` must outlive it. */
void big_integers_init(BigIntegers *self, sqlite3 *db);
void big_integers_clear(BigIntegers *self);

char *big_integers_hide(BigIntegers *self, Span json);
/* Whether this whole text stands for a number. */
bool big_integers_has(const BigIntegers *self, const char *text);
/* Undoes big_integers_hide. In `json` that SQL has made, it also finds those that came from a value. */
char *big_integers_restore(const BigIntegers *self, const char *text, bool json);
/* Refuses SQL that has one as a bare literal, which would be rounded and so equal to none of them. */
bool big_integers_check_sql(const BigIntegers *self, const char *sql, GError **error);
