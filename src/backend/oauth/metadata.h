/* metadata.h: finds out who signs users in to a backend.
 *
 * Threads: any; it blocks. */
#pragma once
#include "config/spec.h"

typedef struct {
    bool guarded;        /* see Grant */
    bool published;      /* the backend has sign-in metadata, usable or not */
    bool issuer_unknown; /* see Grant */
    char *resource;      /* NULL to send none */
    char *scope;         /* what the backend asks for, or NULL */
    char *issuer;
    char *metadata; /* the authorization server's, as JSON */
} OAuthMetadata;

void oauth_metadata_clear(OAuthMetadata *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OAuthMetadata, oauth_metadata_clear)

/* Declare it `g_auto(OAuthMetadata) authority = {0}`. Unless `bound_issuer` is NULL, no other will do. */
bool oauth_metadata_find(OAuthMetadata *self, const ServerSpec *spec, const char *bound_issuer,
                         GError **error);
/* Tells a backend that answers 401 for want of a sign-in from one that wants a fixed key. */
bool oauth_metadata_is_published(const ServerSpec *spec);
/* Whether the metadata's list under `key` holds `item`. */
bool oauth_metadata_lists(const OAuthMetadata *self, const char *key, const char *item);
Span oauth_metadata_get(const OAuthMetadata *self, const char *key);
