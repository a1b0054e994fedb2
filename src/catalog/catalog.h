/* catalog.h: the backends and their tools, as of one moment.
 *
 * Ownership: counted references. What a Catalog or Server points to lives as long as it does.
 * Threads:   immutable, so any thread reads it without a lock. Ingest builds the next one from the Servers
 *            of the last, so a slow search never holds up a reload. */
#pragma once
#include "catalog/policy.h"

/* What each request asks of every server. A Catalog lays these side by side, since to ask thousands of
 * Servers would cost several cache misses each. */
typedef struct {
    size_t prompt_chars;
    bool has_namesake; /* another has its id */
    bool common;       /* it is the org's, and whole in the scope of every caller but a run */
    bool pending, listed, partial, has_general_tools;
} ServerSummary;

/* One backend. Where each user signs in for themselves, it has a further Server for each who has. */
typedef struct {
    RefCount refs;
    ServerSpec *spec;
    char *user;            /* whose listing this is; NULL for everyone's */
    Listing *listing;      /* NULL until it has been listed */
    char *aliases;         /* see aliases_of() */
    Policy *policies;      /* one for each tool */
    GArray *reserved;      /* see reserved.h */
    GStrv unmatched;       /* a sentence for each rule for it that names none of its tools */
    bool pending;          /* its first indexing has neither ended nor failed */
    ServerSummary summary; /* as if it had no namesake */
} Server;

Server *server_new(const ServerSpec *spec, const char *user, const Listing *listing, bool pending,
                   const Config *config);
Server *server_ref(const Server *self);
void server_unref(Server *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_unref)

const Policy *server_policy(const Server *self, const Tool *tool);

/* What comparing a tool with all the others showed. */
typedef struct {
    guint twins;   /* tools that do the same job share this number; 0 if it has no twin */
    guint cluster; /* its place in the taxonomy; 0 if it has none yet */
} Similarity;

typedef struct MergedIndex MergedIndex; /* see merged.h */

typedef struct {
    RefCount refs;
    Config *config;
    GPtrArray *servers;     /* of Server: org, channel, user; in a tier, the file's and then the registered */
    GHashTable *similarity; /* Tool pointer to Similarity; may be NULL */
    ServerSummary *summaries; /* one for each server */
    MergedIndex *merged;
} Catalog;

/* Takes `servers`, in registration order and with server_unref as free function, and `similarity`. */
Catalog *catalog_new(const Config *config, GPtrArray *servers, GHashTable *similarity);
Catalog *catalog_ref(const Catalog *self);
void catalog_unref(Catalog *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_unref)

Similarity catalog_similarity(const Catalog *self, const Tool *tool);
