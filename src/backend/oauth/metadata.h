/* metadata.h: finds out who signs users in to a backend.
 *
 * Threads: any; it blocks. */
#pragma once
#include "config/spec.h"

typedef struct {
    bool guarded;   /* see Grant */
    bool published; /* the backend has sign-in metadata, usable or not */
    char *resource;
    char *scope; /* what the backend asks for, or NULL */
    char *issuer;
    char *metadata; /* the authorization server's, as JSON */
} Authority;

void authority_clear(Authority *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Authority, authority_clear)

/* Declare it `g_auto(Authority) authority = {0}`. */
bool authority_find(Authority *self, const ServerSpec *spec, GError **error);
/* Tells a backend that answers 401 for want of a sign-in from one that wants a fixed key. */
bool authority_is_published(const ServerSpec *spec);
/* Whether the metadata's list under `key` holds `item`. */
bool authority_lists(const Authority *self, const char *key, const char *item);
Span authority_get(const Authority *self, const char *key);
