/* query_sample.h: one searched text (a request, a part or a step), as the router saw it before any advice. */
#pragma once
#include "router/phrase.h"
#include "store/engine/sql.h"

enum { MAX_OPTIONS = 12, MAX_KEPT_CHARS = 1000 };

typedef struct {
    char *tool_id;
    float fit, odds;
} Option;

typedef struct {
    char *encoder; /* the fingerprint of the network that made `vector` */
    Vector vector;
    char *text; /* NULL unless it is kept */
    bool is_step;
    Option options[MAX_OPTIONS]; /* the best candidates, best first */
    size_t option_count;
} Sighting;

Sighting sighting_copy(const Sighting *self);
void sighting_clear(Sighting *self);
/* Copies both. */
void sighting_set_vector(Sighting *self, const char *encoder, Vector vector);
/* The tool's place among the options; MAX_OPTIONS if it has none. */
size_t sighting_rank(const Sighting *self, const char *tool_id);

/* Both tables hold a Sighting in these columns. */
#define SIGHTING_COLUMNS "encoder, vector, step_size, request, is_step, options"
enum { SIGHTING_COLUMN_COUNT = 6 };
/* The values borrow from `self`, and from texts that are added to `scratch`. */
void sighting_values(const Sighting *self, GPtrArray *scratch, SqlValue values[SIGHTING_COLUMN_COUNT]);
Sighting sighting_read(SqlRows *rows, int first_column);

/* A list of tool ids as a column of JSON, and back. Malformed text reads as an empty list. */
SqlValue ids_value(char *const *ids, GPtrArray *scratch);
GStrv ids_read(SqlRows *rows, int column);
