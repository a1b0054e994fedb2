/* Listing what a backend offers. A list is no call of a host's: it neither keeps a process nor takes one's
 * place. */
#include "backend/calls.h"
#include "backend/oauth/accounts.h"
#include "backend/pages.h"
#include "backend/pool.h"
#include "backend/transport/process.h"
#include "base/json/writer.h"
#include "protocol/server_info.h"

#define MAX_READINGS 3
/* Beyond this many processes, one that has listed some tools is not kept for more. Each makes the next start
 * and stop dearer, so a few hundred would never clear. */
#define MAX_LINGERING 128
#define MAX_ASYNC_LISTS 64 /* of one entry. Each takes a thread, for a minute if the backend hangs. */

static bool run_listing(PoolEntry *entry, const Work *work, GError **error) {
    Backends *pool = pool_of(entry);
    g_auto(StartPermit) permit = {0};
    bool starts_process = entry->spec->argv && backends_state(pool, entry->spec, entry->user) != BACKEND_UP;
    if (starts_process && !start_permit_take(&pool->limiter, &permit, work->cancel))
        return fail(error, SB_ERROR_CANCELLED, "cancelled");
    return work_run(work, entry, error);
}

typedef struct {
    Cancel *cancel;
    ToolList *listed;
    bool personal; /* the user was signed in at the start; a sign-out meanwhile must not make it public */
    bool again;    /* it was listed moments ago, so more tools are expected of it */
} ToolListing;

static bool has_own_sign_in(GrantCache *sign_ins, const ServerSpec *spec, const char *user) {
    return grant_key(spec, user).user && account_is_signed_in(sign_ins, spec, user);
}

static char *capabilities_of(const BackendSession *session, bool partial) {
    if (!partial)
        return g_strdup(session->capabilities);
    GString *out = g_string_new("{");
    write_members(out, span_of(session->capabilities), NULL);
    write_span(out, CAPABILITY_PARTIAL, span_of("{}"));
    write_object_end(out);
    return g_string_free(out, FALSE);
}

/* Pages are no snapshot, so a listing during which the tools changed is read again. */
static bool attempt_tools(BackendSession *session, void *data, Failure *failure, GError **error) {
    const ToolListing *listing = data;
    const TransportSetup *setup = &session->setup;
    char *tools = NULL;
    bool partial = false;
    for (int readings = 0, changes = 0; !tools || (session->changes != changes && readings < MAX_READINGS);
         readings++) {
        changes = session->changes;
        g_free(tools);
        tools = pages_read_telling(session, LIST_TOOLS, listing->cancel, &partial, failure, error);
        if (!tools)
            return false;
    }
    size_t count = warm_up_note(&session->warm_up, span_of(tools));
    Deadline settles = warm_up_end(&session->warm_up, count ? WARM_UP_SECONDS : EMPTY_WARM_UP_SECONDS);
    if (deadline_passed(settles) || !span_get(span_of(session->capabilities), "tools").data)
        settles = 0;
    /* A user's process would take a place that a call may want. Everyone's tells of late tools instead. */
    bool crowded = count && !listing->again && process_count() > MAX_LINGERING;
    session->warm_up.lingers_until = setup->user || crowded ? 0 : settles;
    *listing->listed = (ToolList){
        .count = count,
        .settles = settles,
        .early = settles && !deadline_passed(warm_up_end(&session->warm_up, WARM_UP_SECONDS)),
        .instructions = g_strdup(session->instructions),
        .capabilities = capabilities_of(session, partial),
        .server_info = g_strdup(session->server_info),
        .revision = g_strdup(revision_name(session->revision)),
        .tools = tools,
        .personal = listing->personal || has_own_sign_in(setup->sign_ins, setup->spec, setup->user)};
    return true;
}

/* A sound connection has no error of its own, and a caller should still learn why there are no tools. */
static void keep_cause(PoolEntry *entry, const GError *cause) {
    LOCK(&entry->core->lock);
    if (!entry->error)
        entry->error = g_error_copy(cause);
}

bool backends_list_tools(Backends *self, const ServerSpec *spec, const char *user, Cancel *cancel,
                         ToolList *listed, GError **error) {
    g_autoptr(PoolEntry) entry = pool_get(self, spec, user, error);
    if (!entry)
        return false;
    *listed = (ToolList){0};
    ToolListing listing = {cancel, listed, has_own_sign_in(self->core.sign_ins, spec, user),
                           !deadline_passed(entry->settles)};
    GError *cause = NULL;
    if (run_listing(entry, &(Work){false, true, cancel, attempt_tools, &listing}, &cause)) {
        entry->settles = listed->settles;
        return true;
    }
    if (!cancel_requested(cancel))
        keep_cause(entry, cause);
    g_propagate_error(error, cause);
    return false;
}

void tool_list_clear(ToolList *self) {
    g_free(self->instructions);
    g_free(self->capabilities);
    g_free(self->server_info);
    g_free(self->revision);
    g_free(self->tools);
    *self = (ToolList){0};
}

typedef struct {
    PoolEntry *entry;
    ListKind kind;
    ListedFunc done;
    void *data;
    char *items;
    bool partial;
} AsyncList;

static bool attempt_items(BackendSession *session, void *data, Failure *failure, GError **error) {
    AsyncList *list = data;
    list->items =
        pages_read_telling(session, &list->kind, &list->entry->removed, &list->partial, failure, error);
    return list->items;
}

static void run_async_list(void *data) {
    g_autofree AsyncList *list = data;
    g_autoptr(PoolEntry) entry = list->entry;
    g_autoptr(GError) error = NULL;
    run_listing(entry, &(Work){false, true, &entry->removed, attempt_items, list}, &error);
    if (list->partial)
        fail(&error, SB_ERROR_LIMIT, "its list is not whole");
    list->done(list->items, cancel_requested(&entry->removed) ? NULL : error, list->data);
    LOCK(&entry->core->lock);
    entry->async_lists--;
}

bool backends_list_async(Backends *self, const ServerSpec *spec, const char *user, const ListKind *kind,
                         ListedFunc done, void *data, GError **error) {
    g_autoptr(PoolEntry) entry = pool_get(self, spec, user, error);
    if (!entry)
        return false;
    LOCK(&self->core.lock);
    if (entry->async_lists == MAX_ASYNC_LISTS)
        return fail(error, SB_ERROR_LIMIT, "it has yet to answer for %d other lists", MAX_ASYNC_LISTS);
    AsyncList *list = g_new(AsyncList, 1);
    *list = (AsyncList){entry, *kind, done, data, NULL, false};
    if (!thread_pool_push(self->core.threads, run_async_list, list, error)) {
        g_free(list);
        return false;
    }
    entry->async_lists++;
    entry->refs++;
    return true;
}
