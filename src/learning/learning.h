/* learning.h: turns what a tenant's hosts do with their searches into advice for the router.
 *
 * Searches and calls are queued, and one background thread does the rest:
 *
 *     events (events.h) -> labels (labels.h) -> examples (examples.h) -> a tenant's Reranker (reranker.h)
 *
 * Events and examples live in the store, so a search on one replica and a call on another make an example,
 * and all replicas derive the same Reranker from the same rows. tenants.h says who is a tenant. A
 * process sees only the examples of its own project.
 *
 * Ownership: borrows the Store and the Models.
 * Threads:   any. Only learning_await and learning_close wait. */
#pragma once
#include "router/router.h"
#include "store/store.h"

typedef struct Learning Learning;

typedef struct {
    Store *store;
    Models *models;
    const Caller *only;   /* if set, no other tenant's advice is loaded */
    bool one_host;        /* the process serves a single host, whose calls no other process sees */
    const Config *config; /* as of now, to tell the tenant of `only` */
} LearningOptions;

Learning *learning_new(const LearningOptions *options);
/* Starts the background work, unless learning is off or it has started. A search starts it too. */
void learning_start(Learning *self, const Settings *settings);
/* Waits a little for the stored examples to be loaded: for commands that answer once. */
void learning_await(Learning *self);
/* Writes what is queued, and frees it. False if the thread is stuck in a database that does not answer: the
 * Store and Models are then still in use, so leave them open and exit. */
bool learning_close(Learning *self) G_GNUC_WARN_UNUSED_RESULT;

/* router_find with the tenant's advice. Unless it is a trial (`explain`), the search is remembered. */
Answer *learning_find(Learning *self, Router *router, const Scope *scope, CallContext context,
                      const Query *query);
/* Call it as every invoke of a known tool ends. */
void learning_called(Learning *self, const Scope *scope, CallContext context, const Tool *tool,
                     bool succeeded);
