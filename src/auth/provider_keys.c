#include "auth/provider_keys.h"

#include "auth/discovery.h"
#include "base/backoff.h"
#include "base/log.h"
#include "store/tables/ephemeral.h"

#define KIND "provider keys"
#define REFRESH_SECONDS 300.0
#define SPACING_SECONDS 1.0 /* between fetches, since anyone can send a token that names an unknown key */
#define WAIT_SECONDS 5
#define TRUST_SECONDS (7 * 86400) /* for which keys outlast the provider's last answer */
#define RETRY ((Backoff){2, 60})

struct ProviderKeys {
    Store *store;
    Cancel stopping;

    pthread_mutex_t lock; /* of the rest; never held across I/O */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    char *issuer, *jwks_url; /* whom we follow */
    guint64 epoch;           /* counts the changes of those two */
    KeySet *keys;
    Deadline trusted_until;
    Deadline due, not_before; /* of the next fetch */
    guint64 begun, ended;     /* counts of fetches */
    guint failures;           /* in a row */
};

/* One fetch, with its own copy of whom it is for. */
typedef struct {
    char *issuer, *jwks_url;
    guint64 epoch;
    bool has_keys;
    char name[HASH_SIZE]; /* in the store */
} Turn;

static void turn_clear(Turn *self) {
    g_free(self->issuer);
    g_free(self->jwks_url);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Turn, turn_clear)

static bool await_turn(ProviderKeys *self, Turn *turn) {
    LOCK(&self->lock);
    while (!cancel_requested(&self->stopping)) {
        Deadline next = self->issuer ? MAX(self->due, self->not_before) : NO_DEADLINE;
        if (!deadline_passed(next)) {
            cond_wait_until(&self->changed, &self->lock, next);
            continue;
        }
        *turn = (Turn){.issuer = g_strdup(self->issuer),
                       .jwks_url = g_strdup(self->jwks_url),
                       .epoch = self->epoch,
                       .has_keys = self->keys != NULL};
        g_autofree char *whom = g_strjoin("\n", self->issuer, self->jwks_url, NULL);
        hash_text(whom, turn->name);
        self->due = NO_DEADLINE;
        self->begun++;
        return true;
    }
    return false;
}

static void adopt_locked(ProviderKeys *self, KeySet *keys, double seconds) {
    g_clear_pointer(&self->keys, key_set_unref);
    self->keys = key_set_ref(keys);
    self->trusted_until = deadline_in(seconds);
    pthread_cond_broadcast(&self->changed);
}

static double wall_seconds(void) {
    return (double)g_get_real_time() / G_USEC_PER_SEC;
}

static void load_copy(ProviderKeys *self, const Turn *turn) {
    g_autofree char *json = ephemeral_get(self->store, KIND, turn->name);
    if (!json)
        return;
    Span copy = span_of(json);
    g_autoptr(KeySet) keys = key_set_new(span_get(copy, "set"));
    double left = span_number(span_get(copy, "until"), 0) - wall_seconds();
    LOCK(&self->lock);
    if (self->epoch == turn->epoch)
        adopt_locked(self, keys, MIN(left, TRUST_SECONDS));
}

static void save_copy(ProviderKeys *self, const Turn *turn, const char *document) {
    g_autofree char *json =
        g_strdup_printf("{\"until\":%.0f,\"set\":%s}", wall_seconds() + TRUST_SECONDS, document);
    g_autoptr(GError) error = NULL;
    EphemeralOptions options = {.kind = KIND, .seconds = TRUST_SECONDS};
    if (!ephemeral_put(self->store, &options, &(EphemeralEntry){turn->name, json}, 1, &error))
        log_debug("cannot store the identity provider's keys: %s", error->message);
}

static void end_turn(ProviderKeys *self, const Turn *turn, const PublishedKeys *published,
                     const GError *error) {
    LOCK(&self->lock);
    self->ended++;
    pthread_cond_broadcast(&self->changed);
    if (self->epoch != turn->epoch || cancel_requested(&self->stopping))
        return;
    double pause = published->max_age < 0 ? REFRESH_SECONDS : MIN(published->max_age, REFRESH_SECONDS);
    if (error) {
        if (!self->failures)
            log_warn("cannot get the keys of %s: %s. %s", turn->issuer, error->message,
                     self->keys ? "The last ones stay in use." : "Nobody can sign in until it answers.");
        pause = backoff_seconds(RETRY, self->failures++);
    } else {
        if (self->failures)
            log_info("%s answers again", turn->issuer);
        if (!key_set_size(published->keys) && (!self->keys || key_set_size(self->keys)))
            log_warn("%s has no signing key of a kind that we accept: RSA of 2,048 bits or more, or EC",
                     turn->issuer);
        self->failures = 0;
        adopt_locked(self, published->keys, TRUST_SECONDS);
    }
    self->due = MIN(self->due, deadline_in(pause));
    self->not_before = deadline_in(SPACING_SECONDS);
}

static void *run(void *data) {
    ProviderKeys *self = data;
    char saved[HASH_SIZE] = "";
    Deadline save_again = 0;
    for (;;) {
        g_auto(Turn) turn = {0};
        if (!await_turn(self, &turn))
            return NULL;
        if (!turn.has_keys)
            load_copy(self, &turn);
        g_auto(PublishedKeys) published = {0};
        g_autoptr(GError) error = NULL;
        bool fetched = discovery_fetch_keys(&published, turn.issuer, turn.jwks_url, &self->stopping, &error);
        /* Before anyone is let in by these keys, so that no replica can then start from older ones. */
        char hash[HASH_SIZE];
        hash_text(fetched ? published.document : "", hash);
        if (fetched && (!turn.has_keys || !g_str_equal(hash, saved) || deadline_passed(save_again))) {
            save_copy(self, &turn, published.document);
            g_strlcpy(saved, hash, sizeof saved);
            save_again = deadline_in(REFRESH_SECONDS);
        }
        end_turn(self, &turn, &published, error);
    }
}

ProviderKeys *provider_keys_new(Store *store) {
    ProviderKeys *self = g_new(ProviderKeys, 1);
    *self = (ProviderKeys){.store = store,
                           .stopping = CANCEL_INIT,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER};
    return self;
}

static void wake(ProviderKeys *self) {
    LOCK(&self->lock);
    pthread_cond_broadcast(&self->changed);
}

void provider_keys_free(ProviderKeys *self) {
    cancel_request(&self->stopping);
    wake(self);
    if (self->started)
        pthread_join(self->thread, NULL);
    g_clear_pointer(&self->keys, key_set_unref);
    g_free(self->issuer);
    g_free(self->jwks_url);
    g_free(self);
}

static bool follows_locked(const ProviderKeys *self, const AuthSettings *auth) {
    return g_strcmp0(self->issuer, auth->issuer) == 0 && g_strcmp0(self->jwks_url, auth->jwks_url) == 0;
}

static KeySet *trusted_locked(const ProviderKeys *self) {
    return deadline_passed(self->trusted_until) ? NULL : self->keys;
}

KeySet *provider_keys_follow(ProviderKeys *self, const AuthSettings *auth) {
    LOCK(&self->lock);
    if (!follows_locked(self, auth)) {
        g_free(self->issuer);
        g_free(self->jwks_url);
        self->issuer = g_strdup(auth->issuer);
        self->jwks_url = g_strdup(auth->jwks_url);
        self->epoch++;
        self->due = self->not_before = self->failures = 0;
        g_clear_pointer(&self->keys, key_set_unref);
        pthread_cond_broadcast(&self->changed);
    }
    if (self->issuer && !self->started)
        self->started = thread_start(&self->thread, run, self, NULL);
    return trusted_locked(self) ? key_set_ref(self->keys) : NULL;
}

KeySet *provider_keys_renew(ProviderKeys *self, const AuthSettings *auth, const KeySet *seen,
                            Renewal *renewal, GError **error) {
    LOCK(&self->lock);
    if (!renewal->fetch) {
        *renewal = (Renewal){deadline_in(WAIT_SECONDS), self->begun + 1, false};
        self->due = 0;
        pthread_cond_broadcast(&self->changed);
    }
    while (self->ended < renewal->fetch && trusted_locked(self) == seen &&
           cond_wait_until(&self->changed, &self->lock, renewal->deadline))
        continue;
    renewal->done = self->ended >= renewal->fetch && !self->failures;
    /* Each fetch that succeeds makes a new set. */
    if (follows_locked(self, auth) && trusted_locked(self) && self->keys != seen)
        return key_set_ref(self->keys);
    fail(error, SB_ERROR_UNAVAILABLE,
         "the token cannot be checked, since the identity provider does not answer; try again shortly");
    return NULL;
}
