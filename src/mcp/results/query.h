/* query.h: one question about one result. */
#pragma once
#include "base/json/span.h"

typedef enum {
    QUERY_SHOW,  /* for a model to read: cut at `max_bytes`, with a note on how to go on */
    QUERY_WHOLE, /* to be kept in its turn: past `max_bytes` it fails */
    QUERY_VALUE, /* the same, but the one value of a SELECT, as JSON */
} QueryOutput;

typedef struct {
    QueryOutput output;
    size_t max_bytes;
    char *grep, *sql; /* exactly one */
    bool ignore_case;
    size_t context, from; /* in lines */
} ResultQuery;

static inline void result_query_clear(ResultQuery *self) {
    g_free(self->grep);
    g_free(self->sql);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultQuery, result_query_clear)
