#include "mcp/resources/lists.h"

#include "base/log.h"
#include "store/tables/ephemeral.h"

#define KIND "offers"
#define KEPT_SECONDS 86400
#define WAIT_SECONDS 5

/* Shared with the readings, which may outlast the request. */
typedef struct {
    RefCount refs;
    Store *store;
    const char *method;
    pthread_mutex_t lock; /* guards the rest */
    GStrv lists;          /* one for each server; NULL once the request has taken them */
    size_t unanswered;    /* one more while readings are still being started */
    Cancel answered;
} Gathering;

typedef struct {
    Gathering *gathering;
    size_t place;
    ServerSpec *spec;
    char *user, *name, *kept;
} Reading;

bool server_has_capability(const Server *server, const char *capability) {
    return server->listing && listing_offers(server->listing, capability);
}

static void gathering_unref(Gathering *self) {
    if (ref_drop(&self->refs))
        g_free(self);
}

static void count_answer(Gathering *self) {
    LOCK(&self->lock);
    if (--self->unanswered == 0)
        cancel_request(&self->answered);
}

/* Takes `list`. */
static void offer(Gathering *self, size_t place, char *list) {
    LOCK(&self->lock);
    g_free(self->lists ? self->lists[place] : list);
    if (self->lists)
        self->lists[place] = list;
}

static void on_listed(char *items, const GError *error, void *data) {
    g_autofree Reading *self = data;
    Gathering *gathering = self->gathering;
    const ServerSpec *spec = self->spec;
    EphemeralOptions expiry = {
        .kind = KIND, .seconds = KEPT_SECONDS, .owner = {spec->definition, self->user, spec->registration}};
    if (items && g_strcmp0(items, self->kept) != 0)
        ephemeral_put(gathering->store, &expiry, &(EphemeralEntry){self->name, items}, 1, NULL);
    if (error)
        log_warn("%s: its %s is %s: %s", spec->id, gathering->method,
                 self->kept ? "served as it was last read" : "left out", error->message);
    offer(gathering, self->place, items ? items : g_strdup(self->kept ? self->kept : "[]"));
    count_answer(gathering);
    gathering_unref(gathering);
    spec_unref(self->spec);
    g_free(self->user);
    g_free(self->name);
    g_free(self->kept);
}

static bool is_worth_asking(Service *service, const ServerSpec *spec, const char *user, bool kept) {
    switch (backends_state(service->backends, spec, user)) {
    case BACKEND_UP:
        return true;
    case BACKEND_DOWN:
    case BACKEND_SIGN_IN:
        return false;
    default:
        return !kept || spec->transport != TRANSPORT_STDIO;
    }
}

static void start_reading(Gathering *self, Service *service, const Scope *scope, const ListKind *kind,
                          size_t place) {
    const Server *server = scope->servers[place];
    const ServerSpec *spec = server->spec;
    const char *user = spec->shared ? NULL : scope->caller.user;
    char *name = g_strjoin(" ", kind->member, spec->definition, server->listing->content_hash, user, NULL);
    Reading *reading = g_new(Reading, 1);
    *reading =
        (Reading){self, place, spec_ref(spec), g_strdup(user), name, ephemeral_get(self->store, KIND, name)};
    offer(self, place, g_strdup(reading->kept));
    ref_take(&self->refs);
    pthread_mutex_lock(&self->lock);
    self->unanswered++;
    pthread_mutex_unlock(&self->lock);
    g_autoptr(GError) error = NULL;
    if (!is_worth_asking(service, spec, user, reading->kept) ||
        !backends_list_async(service->backends, spec, user, kind, on_listed, reading, &error))
        on_listed(NULL, error, reading);
}

GStrv lists_gather(Service *service, const Scope *scope, const ListKind *kind, Cancel *cancel) {
    Gathering *self = g_new(Gathering, 1);
    *self = (Gathering){.refs = 1,
                        .store = service->store,
                        .method = kind->method,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .lists = g_new0(char *, scope->count + 1),
                        .unanswered = 1,
                        .answered = CANCEL_INIT};
    for (size_t i = 0; i < scope->count; i++)
        if (server_has_capability(scope->servers[i], kind->capability))
            start_reading(self, service, scope, kind, i);
    count_answer(self);
    CancelWatch watch;
    cancel_chain(cancel, &watch, &self->answered);
    cancel_sleep(&self->answered, deadline_in(WAIT_SECONDS));
    cancel_unwatch(&watch);

    pthread_mutex_lock(&self->lock);
    GStrv lists = g_steal_pointer(&self->lists);
    pthread_mutex_unlock(&self->lock);
    gathering_unref(self);
    for (size_t i = 0; i < scope->count; i++) {
        if (lists[i])
            continue;
        lists[i] = g_strdup("[]");
        if (server_has_capability(scope->servers[i], kind->capability) && !cancel_requested(cancel))
            log_warn("%s: its %s is left out for now: it has taken over %d s, and is still being read",
                     scope->servers[i]->spec->id, kind->method, WAIT_SECONDS);
    }
    return lists;
}
