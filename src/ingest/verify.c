#include "ingest/verify.h"

#include "ingest/pipeline.h"
#include "ingest/publish.h"

#define RECHECK_SECONDS 2
#define JUST_LISTED (250 * G_TIME_SPAN_MILLISECOND) /* so a run of wrong ids costs one listing */

/* Whose connection takes this user's calls, as a key of `callers`. */
static const char *caller_key(const ServerSpec *spec, const char *user) {
    return user && !spec->shared ? user : "";
}

static TrackedBackend *tracked_for_key_locked(TrackedBackend *shared, const char *key) {
    return tracked_for_user_locked(shared, *key ? key : NULL);
}

void verify_after_call(Ingest *self, const ServerSpec *spec, const char *user) {
    const char *key = caller_key(spec, user);
    LOCK(&self->lock);
    TrackedBackend *shared = self->live ? tracked_find_locked(self, spec) : NULL;
    if (!shared)
        return;
    if (!shared->callers)
        shared->callers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!g_hash_table_contains(shared->callers, key))
        g_hash_table_add(shared->callers, g_strdup(key));
}

void verify_called_locked(Ingest *self) {
    for (guint i = 0; i < self->all_backends->len; i++) {
        TrackedBackend *shared = self->all_backends->pdata[i];
        if (!shared->callers || !deadline_passed(shared->next_recheck))
            continue;
        g_autoptr(GHashTable) callers = g_steal_pointer(&shared->callers);
        shared->next_recheck = deadline_in(RECHECK_SECONDS);
        GHashTableIter iter;
        void *key = NULL;
        for (g_hash_table_iter_init(&iter, callers); g_hash_table_iter_next(&iter, &key, NULL);)
            tracked_request_locked(self, tracked_for_key_locked(shared, key), TASK_LIST_IF_RUNNING, false);
    }
}

static bool take_caller_locked(TrackedBackend *shared, const char *key) {
    return shared->callers && g_hash_table_remove(shared->callers, key);
}

static bool is_busy_locked(const TrackedBackend *tracked) {
    return (tracked->with_lister || tracked->with_indexer || tracked->holding) &&
           !cancel_requested((Cancel *)&tracked->removed);
}

static void wake_waiter(void *data) {
    Ingest *self = data;
    LOCK(&self->lock);
    pthread_cond_broadcast(&self->worked);
}

/* `backends` is of TrackedBackend. */
static void await_listed(Ingest *self, const GPtrArray *backends, Deadline deadline, Cancel *cancel) {
    if (!backends->len)
        return;
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, wake_waiter, self);
    LOCK(&self->lock);
    for (guint i = 0; i < backends->len; i++)
        while (is_busy_locked(backends->pdata[i]) && !cancel_requested(cancel) &&
               cond_wait_until(&self->worked, &self->lock, deadline))
            continue;
    if (self->dirty)
        publish_now_locked(self);
}

void verify_server(Ingest *self, const ServerSpec *spec, const char *user, Deadline deadline,
                   Cancel *cancel) {
    BackendState state = backends_state(self->backends, spec, user);
    if (state == BACKEND_DOWN || state == BACKEND_SIGN_IN)
        return;
    /* A command that is not running for this user would list for them what it lists for everyone. */
    const char *key = spec->url || state == BACKEND_UP ? caller_key(spec, user) : "";
    g_autoptr(GPtrArray) awaited = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    {
        LOCK(&self->lock);
        TrackedBackend *shared = tracked_find_locked(self, spec);
        if (!shared)
            return;
        TrackedBackend *tracked = tracked_for_key_locked(shared, key);
        if (take_caller_locked(shared, key) || deadline_passed(tracked->tried_at + JUST_LISTED))
            tracked_request_locked(self, tracked, TASK_LIST, true);
        g_ptr_array_add(awaited, tracked_ref(tracked));
    }
    await_listed(self, awaited, deadline, cancel);
}

void verify_health(Ingest *self, const ServerSpec *spec, const char *const *users, Deadline deadline,
                   Cancel *cancel) {
    g_autoptr(GPtrArray) awaited = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    {
        LOCK(&self->lock);
        TrackedBackend *shared = tracked_find_locked(self, spec);
        if (!shared)
            return;
        for (; *users; users++)
            g_ptr_array_add(awaited, tracked_ref(tracked_for_user_locked(shared, *users)));
        g_ptr_array_add(awaited, tracked_ref(shared)); /* last, since it records how the users fared */
        for (guint i = 0; i < awaited->len; i++)
            tracked_request_locked(self, awaited->pdata[i], TASK_LIST, true);
    }
    await_listed(self, awaited, deadline, cancel);
}

/* The user's own if there is one, and none is made. */
static TrackedBackend *existing_for_key_locked(TrackedBackend *shared, const char *key) {
    for (guint i = 0; i < shared->personal->len; i++)
        if (g_str_equal(((TrackedBackend *)shared->personal->pdata[i])->user, key))
            return shared->personal->pdata[i];
    return shared;
}

void verify_scope(Ingest *self, const Scope *scope, Deadline deadline, Cancel *cancel) {
    g_autoptr(GPtrArray) awaited = g_ptr_array_new_with_free_func((GDestroyNotify)tracked_unref);
    {
        LOCK(&self->lock);
        Deadline now = deadline_in(0);
        for (guint i = 0; i < self->all_backends->len; i++) {
            TrackedBackend *shared = self->all_backends->pdata[i];
            bool in_use = shared->callers || now < shared->next_recheck; /* few are, even of thousands */
            const Server *server = in_use ? scope_server(scope, shared->spec->id) : NULL;
            if (!server || tracked_find_locked(self, server->spec) != shared)
                continue;
            const char *key = caller_key(server->spec, scope->caller.user);
            bool called = take_caller_locked(shared, key);
            if (called)
                tracked_request_locked(self, tracked_for_key_locked(shared, key), TASK_LIST_IF_RUNNING, true);
            /* The scheduler may have taken the call just now, and its listing be under way. */
            TrackedBackend *tracked = existing_for_key_locked(shared, key);
            if (called || (now < shared->next_recheck && is_busy_locked(tracked)))
                g_ptr_array_add(awaited, tracked_ref(tracked));
        }
    }
    await_listed(self, awaited, deadline, cancel);
}
