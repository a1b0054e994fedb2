/* backends.h: the connections to all backends, opened when first needed, and how each last fared.
 *
 * A connection belongs to a backend and, unless that is marked shared, to one user (NULL: everyone else).
 * Health is reactive: only a failure of the transport marks one down, and every call tries it again.
 * Error messages have the backend's secrets masked, and do not name the backend.
 *
 * Threads: any; calls block. Free it after the last has returned. */
#pragma once
#include "backend/call.h"
#include "backend/context/sole_host.h"
#include "backend/list_kind.h"
#include "backend/state.h"
#include "config/config.h"
#include "store/store.h"

typedef struct Backends Backends;

typedef struct {
    BackendState state;
    char *error;       /* the last one; NULL once it has worked again */
    char *stderr_tail; /* or NULL */
    gint64 seen_at;    /* when it last answered or failed, on the wall clock; 0 if it has not been tried */
} BackendHealth;
void backend_health_clear(BackendHealth *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BackendHealth, backend_health_clear)

typedef struct {
    char *instructions; /* or NULL */
    char *capabilities; /* JSON, or NULL */
    char *server_info;  /* as server_info_keep() gives it */
    char *revision;
    char *tools;   /* a JSON array of every page's items, byte for byte; each name once */
    bool personal; /* made with this user's own sign-in, so it is not for others to see */
    size_t count;
    /* If not 0, more tools may come until then (warm_up.h). A command that was started for this list is left
     * running, until it is listed after that. */
    Deadline settles;
    bool early; /* so early that a tool which is missing is likelier late than gone */
} ToolList;
void tool_list_clear(ToolList *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ToolList, tool_list_clear)

/* Runs on any thread, and must neither block nor call back in. */
typedef void (*BackendListener)(BackendEvent event, const ServerSpec *spec, const char *user, void *data);

Backends *backends_new(Store *store, const Config *config); /* borrows `store`, for credentials */
/* Fails the calls in flight, refuses new ones and stops every process. */
void backends_free(Backends *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Backends, backends_free)

/* Before any backend is reached. It borrows `host`, which may be NULL. */
void backends_serve_host(Backends *self, SoleHost *host);
/* Once this returns, the earlier listener is not running. NULL for none. */
void backends_listen(Backends *self, BackendListener listener, void *data);
/* Declares which backends (`specs`, of ServerSpec) exist; only those can be reached. The others' starts and
 * retries are cancelled, and their connections close as soon as the calls in flight have ended. */
void backends_configure(Backends *self, const Config *config, const GPtrArray *specs);

/* Connects if need be, and reads the whole listing or fails. A process that was started only for this is
 * stopped again. At most 8 start at once, though a slow one gives up its turn. */
bool backends_list_tools(Backends *self, const ServerSpec *spec, const char *user, Cancel *cancel,
                         ToolList *listed, GError **error);

/* Takes `items`, a JSON array. If that is NULL, `error` says why, or is NULL too if the backend has gone. */
typedef void (*ListedFunc)(char *items, const GError *error, void *data);
/* The same for the other lists, on a thread of its own. Unless this fails, `done` is called there once, at
 * the latest within backends_free. */
bool backends_list_async(Backends *self, const ServerSpec *spec, const char *user, const ListKind *kind,
                         ListedFunc done, void *data, GError **error);

/* Gives the backend's response, a JSON-RPC error included. With NULL, SB_ERROR_BROKEN, TIMEOUT, LIMIT and
 * CANCELLED mean that the call may have run; any other code (UNAVAILABLE, UNAUTHORIZED, ...) that it did not.
 */
Message *backends_call(Backends *self, const ServerSpec *spec, const char *user, const Call *call,
                       GError **error);

BackendState backends_state(Backends *self, const ServerSpec *spec, const char *user); /* cheap */
BackendHealth backends_health(Backends *self, const ServerSpec *spec, const char *user);
/* The same of this user's own connection alone, for which everyone's does not speak. */
BackendHealth backends_last_seen(Backends *self, const ServerSpec *spec, const char *user);
/* If it is down, tries to connect in the background, at growing intervals however often this is called. */
void backends_retry(Backends *self, const ServerSpec *spec, const char *user);

/* What to tell a caller who met BACKEND_SIGN_IN or SB_ERROR_UNAUTHORIZED, in whole sentences: under `serve` a
 * link of their own, else the command to run. It may wait for the store. The caller frees it. */
char *backends_sign_in_advice(Backends *self, const ServerSpec *spec, const char *user);
/* Says that the routes of `serve` are at this URL, with no slash at the end, unless `public_url` is set. */
void backends_serve_at(Backends *self, const char *url);
