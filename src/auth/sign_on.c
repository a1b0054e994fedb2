#include "auth/sign_on.h"

#include "auth/provider_keys.h"

#include <string.h>

enum { MAX_REMEMBERED = 10000, MAX_REMEMBERED_BYTES = 16 << 20 };

typedef struct {
    char name[HASH_SIZE];   /* the hash of the token, and of the settings that it passed under */
    char signer[HASH_SIZE]; /* of its key */
    SignedIn *who;
    GList link;
} Remembered;

struct SignOn {
    ProviderKeys *keys;
    char *own_url;
    atomic_bool ever_set;

    pthread_mutex_t lock; /* of the rest */
    GHashTable *by_name;
    GQueue by_use; /* the latest first */
    size_t bytes;  /* of their groups, which alone can be long */
};

SignOn *sign_on_new(Store *store, const char *own_url) {
    SignOn *self = g_new(SignOn, 1);
    *self = (SignOn){.keys = provider_keys_new(store),
                     .own_url = g_strdup(own_url),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .by_name = g_hash_table_new(g_str_hash, g_str_equal)};
    return self;
}

static void forget_locked(SignOn *self, Remembered *entry) {
    g_hash_table_remove(self->by_name, entry->name);
    g_queue_unlink(&self->by_use, &entry->link);
    self->bytes -= strlen(entry->who->groups);
    signed_in_unref(entry->who);
    g_free(entry);
}

void sign_on_free(SignOn *self) {
    provider_keys_free(self->keys);
    while (self->by_use.length)
        forget_locked(self, g_queue_peek_tail(&self->by_use));
    g_hash_table_unref(self->by_name);
    g_free(self->own_url);
    g_free(self);
}

bool sign_on_follow(SignOn *self, const Config *config) {
    if (config->auth.issuer)
        atomic_store(&self->ever_set, true);
    if (!atomic_load(&self->ever_set))
        return false;
    g_autoptr(KeySet) keys = provider_keys_follow(self->keys, &config->auth);
    return true;
}

const char *sign_on_base_url(const SignOn *self, const Config *config) {
    return config->settings.public_url ? config->settings.public_url : self->own_url;
}

static SignedIn *recall(SignOn *self, const char *name, const KeySet *keys) {
    LOCK(&self->lock);
    Remembered *entry = g_hash_table_lookup(self->by_name, name);
    if (!entry)
        return NULL;
    if (entry->who->expires_at <= g_get_real_time() || !keys || !key_set_holds(keys, entry->signer)) {
        forget_locked(self, entry);
        return NULL;
    }
    g_queue_unlink(&self->by_use, &entry->link);
    g_queue_push_head_link(&self->by_use, &entry->link);
    return signed_in_ref(entry->who);
}

static bool is_full_locked(SignOn *self) {
    const Remembered *oldest = g_queue_peek_tail(&self->by_use);
    return oldest && (self->by_use.length >= MAX_REMEMBERED || self->bytes > MAX_REMEMBERED_BYTES ||
                      oldest->who->expires_at <= g_get_real_time());
}

/* False if another request has got there first. */
static bool remember(SignOn *self, const char *name, const char *signer, SignedIn *who) {
    LOCK(&self->lock);
    if (g_hash_table_contains(self->by_name, name))
        return false;
    while (is_full_locked(self))
        forget_locked(self, g_queue_peek_tail(&self->by_use));
    Remembered *entry = g_new(Remembered, 1);
    *entry = (Remembered){.who = signed_in_ref(who), .link.data = entry};
    g_strlcpy(entry->name, name, HASH_SIZE);
    g_strlcpy(entry->signer, signer, HASH_SIZE);
    g_hash_table_insert(self->by_name, entry->name, entry);
    g_queue_push_head_link(&self->by_use, &entry->link);
    self->bytes += strlen(who->groups);
    return true;
}

/* A key that is not here may be a new one, even under an old id. The result lives as long as `*keys`. */
static const char *find_signer(SignOn *self, const AuthSettings *auth, const Jwt *jwt, KeySet **keys,
                               GError **error) {
    const char *signer = *keys ? key_set_signer(*keys, jwt) : NULL;
    /* The first sets to come may be the store's copy, and that of a fetch which began before the rotation. */
    for (Renewal renewal = {0}; !signer && !renewal.done;) {
        g_autoptr(KeySet) seen = *keys;
        *keys = provider_keys_renew(self->keys, auth, seen, &renewal, error);
        if (!*keys)
            return NULL;
        signer = key_set_signer(*keys, jwt);
    }
    if (!signer)
        fail(error, SB_ERROR_UNAUTHORIZED, "the token's signature matches none of the provider's keys");
    return signer;
}

SignedIn *sign_on_verify(SignOn *self, const Config *config, const char *token, bool *is_new,
                         GError **error) {
    const AuthSettings *auth = &config->auth;
    g_autofree char *audience =
        auth->audience ? g_strdup(auth->audience) : g_strconcat(sign_on_base_url(self, config), "/mcp", NULL);
    g_autofree char *judged = g_strjoin("\n", auth->fingerprint, audience, token, NULL);
    char name[HASH_SIZE];
    hash_text(judged, name);
    g_autoptr(KeySet) keys = provider_keys_follow(self->keys, auth);
    SignedIn *who = recall(self, name, keys);
    *is_new = false;
    if (who)
        return who;

    /* The claims come first, so that a token which is another's never makes us ask the provider. */
    g_auto(Jwt) jwt = {0};
    if (!jwt_read(&jwt, token, error) || !claims_check(&jwt, auth, audience, error))
        return NULL;
    const char *signer = find_signer(self, auth, &jwt, &keys, error);
    who = signer ? claims_read(&jwt, auth, error) : NULL;
    *is_new = who && remember(self, name, signer, who);
    return who;
}
