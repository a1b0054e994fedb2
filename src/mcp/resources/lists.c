#include "mcp/resources/lists.h"

#include "base/hash.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "store/tables/ephemeral.h"

#define KIND "offers"
#define KEPT_SECONDS 86400
#define WAIT_SECONDS 5
#define LATE_SECONDS 60

/* A server's list is held as a JSON array, or as an object with the array under this key if it is partial. */
#define PARTIAL "partial"

typedef struct {
    char *list; /* NULL if there is none, or none yet */
    bool waiting;
} Offer;

/* Shared with the readings, which may outlast the request. */
typedef struct {
    RefCount refs;
    Store *store;
    const char *capability, *method;
    pthread_mutex_t lock; /* guards the rest */
    Offer *offers;        /* one for each server; NULL once the request has taken them */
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

/* Takes the offer's list. False if the request has gone without it. */
static bool make_offer(Gathering *self, size_t place, Offer offer) {
    LOCK(&self->lock);
    g_free(self->offers ? self->offers[place].list : offer.list);
    if (self->offers)
        self->offers[place] = offer;
    return self->offers;
}

static const char *user_of(const Scope *scope, const ServerSpec *spec) {
    return spec->shared ? NULL : scope->caller.user;
}

static char *late_list_subject(const char *capability, const ServerSpec *spec, const char *user) {
    return g_strconcat(capability, " ", spec->definition, user ? user : "", "\n", NULL);
}

bool late_list_concerns(const char *text, const Scope *scope, const char *capability) {
    for (size_t i = 0; i < scope->count; i++) {
        const ServerSpec *spec = scope->servers[i]->spec;
        g_autofree char *subject = late_list_subject(capability, spec, user_of(scope, spec));
        if (g_str_has_prefix(text, subject))
            return true;
    }
    return false;
}

/* Through the store, since the host may be listening at another replica. */
static void announce_late(const Reading *self, BackendKey owner) {
    g_autofree char *subject = late_list_subject(self->gathering->capability, self->spec, self->user);
    g_autofree char *tag = random_token(12);
    g_autofree char *text = g_strconcat(subject, tag, NULL);
    EphemeralOptions options = {
        .kind = LATE_LISTS, .seconds = LATE_SECONDS, .owner = owner, .announce = true};
    ephemeral_put(self->gathering->store, &options, &(EphemeralEntry){self->name, text}, 1, NULL);
}

static void on_listed(char *items, const GError *error, void *data) {
    g_autofree Reading *self = data;
    Gathering *gathering = self->gathering;
    const ServerSpec *spec = self->spec;
    EphemeralOptions expiry = {
        .kind = KIND, .seconds = KEPT_SECONDS, .owner = {spec->definition, self->user, spec->registration}};
    if (items && error) {
        g_autofree char *array = items;
        items = g_strconcat("{\"" PARTIAL "\":", array, "}", NULL);
    }
    bool stored = items && g_strcmp0(items, self->kept) != 0 &&
                  ephemeral_put(gathering->store, &expiry, &(EphemeralEntry){self->name, items}, 1, NULL);
    if (error && !items)
        log_warn("%s: its %s is %s: %s", spec->id, gathering->method,
                 self->kept ? "served as it was last read" : "left out", error->message);
    bool in_time = make_offer(gathering, self->place, (Offer){items ? items : g_strdup(self->kept), false});
    /* Only if it is stored and was missing, or a host would be sent round and round a slow backend. */
    if (!in_time && stored && !self->kept)
        announce_late(self, expiry.owner);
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
    const char *user = user_of(scope, spec);
    char *name = g_strjoin(" ", kind->member, spec->definition, server->listing->content_hash, user, NULL);
    Reading *reading = g_new(Reading, 1);
    *reading =
        (Reading){self, place, spec_ref(spec), g_strdup(user), name, ephemeral_get(self->store, KIND, name)};
    make_offer(self, place, (Offer){g_strdup(reading->kept), true});
    ref_take(&self->refs);
    pthread_mutex_lock(&self->lock);
    self->unanswered++;
    pthread_mutex_unlock(&self->lock);
    g_autoptr(GError) error = NULL;
    if (!is_worth_asking(service, spec, user, reading->kept) ||
        !backends_list_async(service->backends, spec, user, kind, on_listed, reading, &error))
        on_listed(NULL, error, reading);
}

/* Takes the offer's list, and gives its array. Sets `gap` to why that is not whole, if it is not. */
static char *take_items(Offer offer, const char **gap) {
    if (offer.list && *offer.list == '[')
        return offer.list;
    g_autofree char *list = offer.list;
    *gap = list ? PARTIAL : offer.waiting ? "slow" : "unavailable";
    return list ? span_dup(span_get(span_of(list), PARTIAL)) : g_strdup("[]");
}

GStrv lists_gather(Service *service, const Scope *scope, const ListKind *kind, Cancel *cancel,
                   GString *gaps) {
    Gathering *self = g_new(Gathering, 1);
    *self = (Gathering){.refs = 1,
                        .store = service->store,
                        .capability = kind->capability,
                        .method = kind->method,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .offers = g_new0(Offer, scope->count + 1),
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
    g_autofree Offer *offers = g_steal_pointer(&self->offers);
    pthread_mutex_unlock(&self->lock);
    gathering_unref(self);
    GStrv lists = g_new0(char *, scope->count + 1);
    for (size_t i = 0; i < scope->count; i++) {
        const Server *server = scope->servers[i];
        bool slow = offers[i].waiting && !offers[i].list;
        const char *gap = NULL;
        lists[i] = take_items(offers[i], &gap);
        /* One that has never been listed has yet to say what it offers. */
        if (gaps && (!server->listing || server_has_capability(server, kind->capability)))
            write_string(gaps, server->spec->id, gap);
        if (slow && !cancel_requested(cancel))
            log_warn("%s: its %s is left out for now: it has taken over %d s, and is still being read",
                     server->spec->id, kind->method, WAIT_SECONDS);
    }
    return lists;
}
