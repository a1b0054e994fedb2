/* reviews.h: the history of each tool's definition, and the verdict on its latest.
 *
 * These work inside the caller's Sql, since a verdict is read, decided and written in one turn.
 * Ownership: results are the caller's. */
#pragma once
#include "base/hash.h"
#include "store/engine/sql.h"

#define STORE_TOPIC_REVIEWS "reviews"
#define INSTRUCTIONS_ROW "" /* no tool has this name */

/* What an LLM made of a tool. */
typedef enum { OPINION_NONE, OPINION_GOOD, OPINION_POOR, OPINION_OFF_TOPIC, OPINION_BROKEN } Opinion;

typedef struct {
    char hash[HASH_SIZE];
    int traits;
    bool served;
} Baseline;

typedef struct {
    char *name, *server_id;
    char hash[HASH_SIZE], rules[HASH_SIZE];
    bool listed;
    int traits; /* the caller's bits */
    int status; /* 0 if it is admitted */
    char *reason, *findings;
    bool approved; /* this very version */
    Baseline baseline;

    /* See catalog_analysis.h. */
    bool analysed;
    guint twins, cluster;
    char *remarks;
    Opinion opinion;
    char *opinion_note;

    const char *body; /* borrowed, for reviews_put alone */
    size_t body_size;
} StoredReview;

/* A name to its StoredReview, the unlisted included. */
GHashTable *reviews_get(Sql *sql, const BackendKey *key);
/* Writes all but the analysis's part, which a new hash clears. */
void reviews_put(Sql *sql, const BackendKey *key, const GPtrArray *reviews);
void review_unlist(Sql *sql, const BackendKey *key, const char *name);
/* The JSON of its latest version, or of its baseline. NULL if there is no such row. */
char *review_body(Sql *sql, const BackendKey *key, const char *name, bool baseline);
/* Admits the version with that hash. False if it is no longer the latest. */
bool review_approve(Sql *sql, const BackendKey *key, const char *name, const char *hash);

typedef struct {
    char *definition, *user, *server_id;
} ReviewedBackend;

/* Of ReviewedBackend: all that have reviews, by id. */
GPtrArray *reviews_backends(Sql *sql);

typedef struct {
    char *name, *kind, *diff;
    gint64 at;
} StoredChange;

void change_add(Sql *sql, const BackendKey *key, const StoredChange *change);
/* Of StoredChange, newest first. */
GPtrArray *changes_get(Sql *sql, const BackendKey *key, int limit);
/* Forgets a backend's oldest changes, and its longest unlisted tools, past the limits. */
void reviews_trim(Sql *sql, const BackendKey *key);

/* What lets a server's reviews outlast a change to its command, URL or credentials.
 *
 * Rows are keyed by definition, so `pkg@1.3` is another backend than `pkg@1.2`. A history key is any text
 * that stays the same across such a change. These work inside the caller's Sql. */

bool history_has_joined(Sql *sql, const char *history_key, const BackendKey *key);
/* The definition whose reviews speak for `key`: its own if it has any, or else the last to have joined the
 * history key. The caller frees it. */
char *history_source(Sql *sql, const char *history_key, const BackendKey *key);
/* Adds the definition, with a copy of the reviews that speak for it. Joining twice does nothing. */
void history_join(Sql *sql, const char *history_key, const BackendKey *key);
