/* listing.h: the tools of one backend as of one `tools/list`, with their search index. A snapshot is a list
 * of these, so a change to one backend rebuilds nothing of the others.
 *
 * Ownership: counted references.
 * Threads:   its maker fills in `index` and each tool's verdicts; once shared it is immutable. */
#pragma once
#include "catalog/general.h"

typedef struct Index Index; /* index.h */

/* What a backend says that it is, in its `serverInfo`. Any may be NULL. It is a stranger's claim: a hint for
 * search, never a name to trust. */
typedef struct {
    char *name, *title, *description, *website;
} Product;

typedef struct {
    RefCount refs;
    char *server_id;
    char *instructions; /* or NULL */
    char *capabilities; /* JSON, or NULL */
    char *server_info;  /* JSON, or NULL; `product` is read from it */
    Product product;
    char *tools_json; /* the array that the tools' spans point into */
    char content_hash[HASH_SIZE];
    Tool *tools;
    size_t count;
    size_t prompt_chars; /* what a host would pay to show the model every one of them */
    GHashTable *by_name;
    GArray *general; /* of GeneralTool */
    Index *index;
} Listing;

/* Copies its arguments. An item that is not an object with a name, or repeats a name, is left out. */
Listing *listing_new(const char *server_id, const char *instructions, const char *capabilities,
                     const char *tools_json, GError **error);
/* Adds the backend's `serverInfo` (JSON, or NULL). Its maker calls this at most once, before indexing. */
void listing_set_server_info(Listing *self, const char *server_info);
Listing *listing_ref(const Listing *self);
void listing_unref(Listing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_unref)

const Tool *listing_find(const Listing *self, const char *name); /* NULL if absent */
/* Whether the backend declared a capability, such as "resources". */
bool listing_offers(const Listing *self, const char *capability);
/* What `content_hash` would be, for comparing without building. */
void listing_hash(const char *instructions, const char *capabilities, const char *tools_json,
                  const char *server_info, char hash[HASH_SIZE]);
