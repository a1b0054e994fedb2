/* examples.h: what a tenant's hosts made of their searches, and its table.
 *
 * A tenant's examples are only appended to, or cut from the old end. Changes notify LEARNING_TOPIC. */
#pragma once
#include "learning/query_sample.h"
#include "learning/tenants.h"

/* The old end is cut in chunks, since each cut makes every process derive the tenant's Reranker afresh. */
enum { MAX_EXAMPLES = 2048, EXAMPLES_CUT = 256 };

typedef struct {
    gint64 id, at;
    QuerySample sample;
    char *tool_id;     /* the tool that served it; NULL if the host looked further and still used none */
    GStrv rejected;    /* hard negatives: offered and passed over, excluded, or not chosen after a question */
    GStrv companions;  /* tools that had already served the same text, and so are no rivals */
    char *previous_id; /* the other tool of its server that was called just before; or NULL */
} Example;

void example_free(Example *self);

void examples_add(Sql *sql, const char *project, const char *tenant, const GPtrArray *examples);
/* Of Example, oldest first: those that the store's project sees, and whose ids are from `first_id` to
 * `last_id`. */
GPtrArray *examples_read(Store *store, const char *tenant, gint64 first_id, gint64 last_id, GError **error);
/* Embeds anew, and stores, those of `examples` that have their text and another encoder's vector. It stops
 * early once `stop` (may be NULL) is set. */
bool examples_reembed(Store *store, const ModelSet *models, const GPtrArray *examples,
                      const atomic_bool *stop, GError **error);
