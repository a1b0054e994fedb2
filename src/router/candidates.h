/* candidates.h: the search for one phrase, and its first stage: a short list from every tool in scope.
 *
 * Tools that are withheld or out of reach are listed too, marked, so that a note can say why the best one
 * is missing. Hidden and excluded ones never are.
 *
 * Ownership: a Search borrows its phrases and `request_namings`, and points into its Scope. */
#pragma once
#include "router/phrase.h"
#include "router/router.h"

typedef enum {
    /* The encoder's view of the phrase and the tool. */
    FEATURE_COSINE,
    FEATURE_NAME_ALIGNMENT,
    FEATURE_ALIGNMENT,
    /* Shared words. */
    FEATURE_BM25,
    FEATURE_WORDS_COVERED,
    FEATURE_NAME_COVERED,
    FEATURE_VERB_COVERED,
    FEATURE_VERB_IS_OTHER,
    FEATURE_VERB_IS_UNKNOWN, /* no tool of the server uses it, nor is it a common one */
    FEATURE_OBJECT_COVERED,
    FEATURE_OBJECT_IS_OTHER, /* it is in the name of a sibling, and not in this tool's */
    FEATURE_WORDS_UNKNOWN_TO_SERVER,
    /* The service that is named. */
    FEATURE_NAMES_SERVER,
    FEATURE_NAMES_OTHER,
    FEATURE_PREFIX_IN_TOOL,
    FEATURE_ASKS_STRANGER, /* a product that the server does not know, in the request's own words */
    /* The whole request, of which the phrase may be a step or a part. */
    FEATURE_REQUEST_COSINE,
    FEATURE_REQUEST_ALIGNMENT,
    FEATURE_SERVER_COSINE,
    FEATURE_REQUEST_NAMES_SERVER,
    FEATURE_REQUEST_NAMES_OTHER,
    FEATURE_REQUEST_STRANGER,
    FEATURE_CHAT,
    FEATURE_VAGUE,
    /* The kind of phrase and of tool, which say how far to trust the rest. */
    FEATURE_IS_STEP,
    FEATURE_ONE_OF_SEVERAL,
    FEATURE_PHRASE_LENGTH,
    FEATURE_HAS_COMMON_VERB,
    FEATURE_ASKS_TO_READ,
    FEATURE_ONLY_READS,
    FEATURE_SERVER_SIZE,
    /* Known once the candidates are ranked, and so only used to weigh the odds. */
    FEATURE_FIT,
    FEATURE_LEAD, /* over the best other tool of its server */
    FEATURE_COUNT
} Feature;

typedef struct {
    const Server *server;
    size_t server_place; /* in the scope */
    const Tool *tool;
    GateAccess access;
    Reach reach;
    bool dense;      /* its listing has vectors */
    float retrieval; /* the first stage's score */
    float advice;    /* what the Adviser added to `fit` */
    bool wanted;     /* out of reach, like the best one, for which it would have stood in */
    bool named;      /* the phrase holds its exact name, or is a step that spells it */
    float features[FEATURE_COUNT];
    float fit;           /* ranks the candidates */
    float odds;          /* the log odds that it does the job, were it chosen */
    float likeness;      /* its cosine with the best candidate */
    const char *verdict; /* why it won or lost */
} Candidate;

typedef struct Search {
    const Phrase *phrase;
    const Phrase *request;
    bool one_of_several;
    float vague;   /* the probability that it does not say what is wanted */
    float *rarity; /* for each of the phrase's terms, its inverse document frequency in scope */
    /* For each server in scope, how surely the phrase names it, and the request. */
    float *namings;
    const float *request_namings;
    GArray *candidates; /* of Candidate; best first once judged */
    bool exact;         /* the phrase is nothing but a name, and the candidates are the tools that bear it */
    bool sparse_only;   /* some tools had to be searched by their words alone */
} Search;

Search *search_new(const Scope *scope, const Query *query, const Phrase *phrase, const Phrase *request,
                   const float *request_namings);
void search_free(Search *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Search, search_free)

/* Whether `text` is the id or the name of a tool that the caller can see. */
bool is_tool_name(const Scope *scope, const char *text);

Candidate *search_candidate(const Search *self, size_t index);
void search_sort(Search *self); /* by fit, best first */
bool candidate_is_usable(const Candidate *self);
const Index *candidate_index(const Candidate *self);
size_t candidate_place(const Candidate *self);                  /* in its listing */
const Posting *candidate_use(const Candidate *self, Term term); /* NULL if its tool lacks the term */
Reach query_reach(const Query *query, const Server *server);
