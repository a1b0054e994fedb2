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
} QuerySample;

QuerySample query_sample_copy(const QuerySample *self);
void query_sample_clear(QuerySample *self);
/* Copies both. */
void query_sample_set_vector(QuerySample *self, const char *encoder, Vector vector);
/* The tool's place among the options; MAX_OPTIONS if it has none. */
size_t query_sample_rank(const QuerySample *self, const char *tool_id);

/* Both tables hold a QuerySample in these columns. */
#define QUERY_SAMPLE_COLUMNS "encoder, vector, step_size, request, is_step, options"
enum { QUERY_SAMPLE_COLUMN_COUNT = 6 };
/* The values borrow from `self`, and from texts that are added to `scratch`. */
void query_sample_values(const QuerySample *self, GPtrArray *scratch,
                         SqlValue values[QUERY_SAMPLE_COLUMN_COUNT]);
QuerySample query_sample_read(SqlRows *rows, int first_column);

/* A list of tool ids as a column of JSON, and back. Malformed text reads as an empty list. */
SqlValue ids_value(char *const *ids, GPtrArray *scratch);
GStrv ids_read(SqlRows *rows, int column);
