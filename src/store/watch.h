/* watch.h: hear of what any process, this one included, has changed in the store.
 *
 * Start the watch before the first read, and no change is missed. Changes close together may come
 * as one call, and those made during an outage come after it.
 *
 * Threads: a watch's callback runs in the background, one call at a time. It may use the store. While it
 *          runs it holds up that watch's later notices, and no other's. */
#pragma once
#include "store/store.h"

/* Table files name further topics of their own. */
#define STORE_TOPIC_REGISTRATIONS "registrations"
#define STORE_TOPIC_LISTINGS "listings"
#define STORE_TOPIC_CREDENTIALS "credentials"
#define STORE_TOPIC_TOKENS "tokens"
#define STORE_TOPIC_SETTINGS "settings"
#define STORE_TOPIC_KEY "key"
#define STORE_TOPIC_LOSSES "losses"
#define STORE_TOPIC_RECOVERED "recovered" /* the store is back: retry the writes that failed */

typedef struct StoreWatch StoreWatch;
typedef void (*StoreWatchFunc)(const char *topic, void *data);

/* It cannot fail: the Store has had the thread since it was opened, and that reconnects for ever. */
StoreWatch *store_watch(Store *store, StoreWatchFunc changed, void *data);
void store_watch_stop(StoreWatch *self); /* waits for a callback under way; not from within one */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreWatch, store_watch_stop)
