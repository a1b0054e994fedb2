/* events.h: the searches and calls of each conversation, kept in the store until they can label no more. */
#pragma once
#include "learning/query_sample.h"

/* The numbers are stored. */
typedef enum {
    LEARNING_SEARCH,
    LEARNING_RETRY, /* a search that is wide, or excludes tools */
    LEARNING_CALL,
    LEARNING_FAILED_CALL,
} LearningEventKind;

enum { LEARNING_EVENT_BYTES = 2048 }; /* roughly, with its vector, text and candidates */

/* A search leaves one for each text that it searched, all with the same `at`. */
typedef struct {
    gint64 id, at;
    char *project; /* only in one that was read from the store */
    char *tenant;
    char conversation[HASH_SIZE]; /* never equal for two tenants or projects */
    LearningEventKind kind;
    bool settled;                      /* it has been through labels_draw */
    bool taught;                       /* it is a call that has made its examples */
    bool clarified;                    /* the search was answered with a question */
    GStrv tools;                       /* what was offered for this text, or the one tool called */
    GStrv alternatives, prerequisites; /* what was offered in brief: instead, and to be called first */
    GStrv excluded;
    QuerySample sample; /* empty for a call */
    Stated keep_text;   /* the config's word; not stored */
} LearningEvent;

void learning_event_free(LearningEvent *self);

/* Stores them as the store's project's, without the text that may not be kept. */
void learning_events_add(Store *store, Sql *sql, const GPtrArray *events);
/* When learning_events_settle will next have work: the time of the oldest event that is not settled, or else
 * the time at which the oldest of all expires. 0 if there are none. */
gint64 learning_events_due(Sql *sql);
/* Makes the examples of every project's events up to `until`, and deletes those that are spent. It leaves the
 * rest for a later call if very many conversations are due. */
void learning_events_settle(Sql *sql, gint64 until);
