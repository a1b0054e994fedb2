/* provider.h: where the front door learns which servers a caller's runs can reach.
 *
 * A provider only walks memory. Instructions come from `cache`, the snapshot that discovery last published,
 * so listing a catalog does no I/O, builds no client and opens no credential.
 *
 * Ownership: entries borrow from the provider and the cache.
 * Threads:   immutable. */
#pragma once
#include "catalog/scope.h"

typedef struct {
    const ServerSpec *spec; /* its `id` is the name; preset_receives() reads its agents */
    const Listing *listing; /* its instructions and tools; NULL until discovery has cached them */
} SourceEntry;

typedef struct Provider Provider;
typedef struct {
    /* Appends the caller's catalog to `entries`, an array of SourceEntry, in order and each name once. */
    bool (*list)(const Provider *self, const Catalog *cache, const Caller *caller, GArray *entries,
                 GError **error);
    void (*clear)(Provider *self); /* may be NULL */
} ProviderOps;

/* The first member of each implementation, which is allocated with g_new(). */
struct Provider {
    const ProviderOps *ops;
};

/* Always empty. */
Provider *provider_null_new(void);
/* The same servers for every caller. It takes a reference to each ServerSpec in `specs`. */
Provider *provider_static_new(const GPtrArray *specs);
/* The org, channel and user tiers, by the rule that runs are held to (catalog/scope.h). */
Provider *provider_tiered_new(void);
/* Its parts in turn, of which the earliest takes a contested name whole. Takes them; NULL ends the list. */
Provider *provider_composite_new(Provider *const *parts);
void provider_free(Provider *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Provider, provider_free)

/* An array of SourceEntry. */
GArray *provider_list(const Provider *self, const Catalog *cache, const Caller *caller, GError **error);
