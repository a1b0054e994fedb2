/* cases.h: labelled requests, and the rules by which an answer to one is scored. docs/eval.md gives the
 * file's format. */
#pragma once
#include "base/error.h"

typedef struct {
    char *id, *kind, *request;
    GStrv steps; /* NULL if it has none */
    GPtrArray
        *needs; /* of GStrv: exactly one tool of each must be returned; a required tool is a group of one */
    GStrv forbidden, order;
    bool should_clarify;
} EvalCase;

/* Reads JSON Lines into an array of EvalCase. An error names the line. */
GPtrArray *eval_cases_read(const char *path, GError **error);

/* `tools` and `ranking` are NULL-terminated lists of ids. */
bool eval_passes(const EvalCase *self, char *const *tools, bool clarify);
/* Whether the two lists between them meet every need. `alternatives` may be NULL. */
bool eval_is_enough(const EvalCase *self, char *const *tools, char *const *alternatives);
/* The share of its needs that the first `k` meet. The case must have needs. */
double eval_recall(const EvalCase *self, char *const *ranking, size_t k);
/* Each need gains 1, at the first tool that meets it. The case must have needs. */
double eval_ndcg(const EvalCase *self, char *const *ranking, size_t k);
