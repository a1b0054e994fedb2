/* router.h: from a request to the tools that fit it, or a refusal, or a question.
 *
 * Ownership: an Answer points into its Scope, so free it first.
 * Threads:   any number search at once, with no lock held. */
#pragma once
#include "base/cancel.h"
#include "catalog/gate.h"
#include "encoder/loader.h"

typedef enum { REACH_OK, REACH_STARTING, REACH_DOWN, REACH_SIGN_IN } Reach;

struct Search; /* candidates.h */
#define MAX_SUGGESTED 4

/* A tenant's own evidence, asked for each text that is searched. Any function may be NULL. */
typedef struct {
    /* Writes the ids of further tools that deserve to be candidates, and returns how many. */
    size_t (*suggest)(const struct Search *search, const char *ids[MAX_SUGGESTED], void *data);
    /* Sees the ranked candidates. It may move their `fit` and `odds`, and leaves them best first. */
    void (*advise)(struct Search *search, void *data);
    void *data;
} Adviser;

/* Gives the id of the tool that the caller's hosts usually call just before `tool`, or NULL. `before` may be
 * NULL. */
typedef struct {
    const char *(*before)(const Tool *tool, const void *data);
    const void *data;
} Precedents;

/* What the router needs to know of the running service. Any function may be NULL. */
typedef struct {
    Reach (*reach)(const Server *server, void *data);
    /* Called once for each server that is out of reach and would have been chosen. Gives a sentence for the
     * note (the last error, or how to sign in), and may start a retry in the background. */
    char *(*missed)(const Server *server, Reach reach, void *data);
    void *data;
} Surroundings;

typedef struct {
    const char *request;
    char *const *steps;   /* NULL if the host sent none; may be empty */
    char *const *exclude; /* tool ids; may be NULL */
    Flags flags;
    bool widen; /* find_more_tools */
    bool explain;
    Cancel *cancel;
    Surroundings surroundings;
    Adviser adviser;
    Precedents precedents;
    const char *conversation; /* equal for searches whose answers one model reads; NULL if that is unknown */
} Query;

typedef struct {
    const Server *server;
    const Tool *tool;
    float score;
    int step; /* which of `Answer.searched` it answers */
} Hit;

typedef enum {
    ROLE_CHOSEN,  /* a hit for which there was no room */
    ROLE_INSTEAD, /* it may do the step's job */
    ROLE_BEFORE,  /* a hit depends on it */
} Role;

/* A tool that is shown in brief. */
typedef struct {
    Hit hit;
    Role role;
    char *why;
} Alternative;

typedef enum { OUTCOME_FOUND, OUTCOME_NONE, OUTCOME_CLARIFY } Outcome;
typedef enum { JUDGE_LOCAL, JUDGE_LLM, JUDGE_DENSE, JUDGE_SPARSE } JudgeKind;
const char *judge_kind_name(JudgeKind kind);

typedef struct {
    Outcome outcome;
    GArray *hits;         /* of Hit, in execution order */
    GArray *alternatives; /* of Alternative; none of them is a hit */
    char *question;       /* or NULL */
    char *note;           /* or NULL */
    bool indexing, degraded;

    JudgeKind judge;
    bool contested;  /* an LLM would be asked, if there is one */
    GArray *ranking; /* of Hit: the best ten that the caller may use, whether or not they were returned */
    GStrv searched;  /* the steps, or the request or its parts */
    gint64 retrieval_micros, judge_micros;
    char *shown; /* a JSON object of the tools, alternatives and instructions, as the host is given them */
    char *explanation; /* with `explain`: JSON, of each stage's candidates and why each won or lost */
} Answer;

typedef struct Router Router;

Router *router_new(Models *models); /* borrows `models`. The LLM's settings come with each Scope. */
void router_free(Router *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Router, router_free)

/* Never fails: trouble gives a degraded answer. It waits for models that are loading, but not for a download.
 * The caller has checked the limits of base/bounds.h. */
Answer *router_find(Router *self, const Scope *scope, const Query *query);
void answer_free(Answer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)

#define CHARS_PER_TOKEN 4 /* for estimates: hosts' tokenizers differ */

/* A search's `structuredContent`, and the text block that says the same. Both keep to the size budget. */
char *answer_json(const Answer *self);
char *answer_text(const Answer *self);
/* The explanation as a table for a terminal. */
char *answer_explanation_text(const Answer *self);
