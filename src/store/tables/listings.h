/* listings.h: what each backend last listed and, apart from that, how it last fared.
 *
 * A failure is recorded as a status, and so never empties a listing.
 *
 * Ownership: the put functions borrow; results are the caller's, and NULL when nothing is stored.
 * Threads:   any. */
#pragma once
#include "store/store.h"

typedef struct {
    char *instructions; /* or NULL */
    char *capabilities; /* JSON, or NULL */
    char *era;          /* the protocol era or revision that it spoke, or NULL */
    char *tools;        /* a JSON array, byte for byte as listed */
    char *content_hash;
    gint64 listed_at;
    char *server_info; /* JSON, or NULL */
} StoredListing;

void stored_listing_free(StoredListing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredListing, stored_listing_free)

bool listing_get(Store *store, const BackendKey *key, StoredListing **listing, GError **error);
/* Notifies STORE_TOPIC_LISTINGS if the content hash is new. Put the vectors first, so that the
 * processes which hear of it find them. */
bool listing_put(Store *store, const BackendKey *key, const StoredListing *listing, GError **error);

typedef struct {
    char *state;
    char *error;       /* or NULL. It and the next are sealed at rest, since servers print their secrets. */
    char *stderr_tail; /* or NULL */
    gint64 updated_at; /* when it was seen to fare so */
    char *user;        /* whose connection it was, or NULL; a put goes by its key instead */
} StoredStatus;

void stored_status_free(StoredStatus *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredStatus, stored_status_free)

#define MAX_USER_STATUSES 100
#define USER_STATUS_COUNTS_FOR G_TIME_SPAN_DAY

/* Of StoredStatus: everyone's, the key's user's, and other users' that still count. Of those, failures come
 * first, and then the newest. A date that lies ahead, from a wrong clock, reads as 0. */
GPtrArray *listing_statuses_get(Store *store, const BackendKey *key, GError **error);
/* The one among them for `user` (NULL: everyone's), or NULL. */
const StoredStatus *stored_status_of(const GPtrArray *statuses, const char *user);
bool listing_status_put(Store *store, const BackendKey *key, const StoredStatus *status, GError **error);
/* An error as its column holds it. */
GBytes *listing_status_seal_error(Store *store, const BackendKey *key, const char *text);

#define LISTINGS_KEPT_FOR (90 * G_TIME_SPAN_DAY)
#define REPLACED_MODEL_KEPT_FOR (30 * G_TIME_SPAN_DAY)

/* Marks this process's backends as in use, then prunes what no process has used or written for
 * LISTINGS_KEPT_FOR before `now`. A registered backend loses only its listings and vectors. A model's
 * vectors go if none was written for REPLACED_MODEL_KEPT_FOR, and another model's has been since. Call it in
 * the background, after start and about daily. */
bool listings_keep(Store *store, const BackendKey *keys, size_t count, gint64 now, GError **error);

/* Which backends have a listing, read in one query. A notice does not say what
 * changed, and reading every listing to find out would cost megabytes. */

typedef struct {
    char *definition;
    char *user; /* NULL: everyone's */
    char *content_hash;
} InventoryItem;

GPtrArray *inventory_listings(Store *store, GError **error); /* of InventoryItem */
/* Deletes one listing, and notifies STORE_TOPIC_LISTINGS. Absent is no error. */
bool inventory_drop_listing(Store *store, const BackendKey *key, GError **error);
