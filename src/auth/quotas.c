#include "auth/quotas.h"

#include <math.h>

#define MINUTE_SECONDS 60.0

struct Account {
    Quotas *quotas;
    int in_flight[2]; /* by Share.lasting */
    /* Each request moves this on by its share of a minute, and none may move it more than a minute ahead. So
     * a minute's worth can be sent at once. */
    Deadline spent_until;
};

struct Quotas {
    pthread_mutex_t lock; /* of the rest, and of the accounts */
    GHashTable *accounts; /* by caller */
    Deadline sweep_at;
};

Quotas *quotas_new(void) {
    Quotas *self = g_new(Quotas, 1);
    *self = (Quotas){.lock = PTHREAD_MUTEX_INITIALIZER,
                     .accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return self;
}

void quotas_free(Quotas *self) {
    g_hash_table_unref(self->accounts);
    g_free(self);
}

static gboolean is_settled(G_GNUC_UNUSED void *name, void *data, G_GNUC_UNUSED void *unused) {
    const Account *account = data;
    return !account->in_flight[false] && !account->in_flight[true] && deadline_passed(account->spent_until);
}

static Account *find_account_locked(Quotas *self, const char *name) {
    if (deadline_passed(self->sweep_at)) {
        g_hash_table_foreach_remove(self->accounts, is_settled, NULL);
        self->sweep_at = deadline_in(MINUTE_SECONDS);
    }
    Account *account = g_hash_table_lookup(self->accounts, name);
    if (!account) {
        account = g_memdup2(&(Account){.quotas = self}, sizeof(Account));
        g_hash_table_insert(self->accounts, g_strdup(name), account);
    }
    return account;
}

bool share_take(Share *self, Quotas *quotas, const Identity *identity, const Settings *settings, bool lasting,
                GError **error) {
    g_assert(!self->account);
    if (!identity->token_id)
        return true;
    const char *user = identity->caller.user;
    g_autofree char *name = g_strconcat(user ? "user " : "token ", user ? user : identity->token_id, NULL);
    LOCK(&quotas->lock);
    Account *account = find_account_locked(quotas, name);
    if (account->in_flight[lasting] >= settings->caller_max_in_flight)
        return fail(error, SB_ERROR_LIMIT,
                    "You have %d %s in flight, the limit for one caller (caller_max_in_flight). This one was "
                    "not run; send it again once another has ended.",
                    settings->caller_max_in_flight, lasting ? "subscriptions" : "requests");
    Deadline now = deadline_in(0);
    gint64 cost = G_TIME_SPAN_MINUTE / settings->caller_requests_per_minute;
    Deadline spent_until = MAX(account->spent_until, now) + cost;
    if (spent_until > now + G_TIME_SPAN_MINUTE)
        return fail(
            error, SB_ERROR_LIMIT,
            "You are past %d requests a minute, the limit for one caller (caller_requests_per_minute). "
            "This one was not run; slow down, and send it again in %d s.",
            settings->caller_requests_per_minute, quota_retry_seconds(settings));
    account->spent_until = spent_until;
    account->in_flight[lasting]++;
    *self = (Share){account, lasting};
    return true;
}

void share_clear(Share *self) {
    Account *account = g_steal_pointer(&self->account);
    if (!account)
        return;
    LOCK(&account->quotas->lock);
    g_assert(account->in_flight[self->lasting] > 0);
    account->in_flight[self->lasting]--;
}

int quota_retry_seconds(const Settings *settings) {
    return (int)ceil(MINUTE_SECONDS / settings->caller_requests_per_minute);
}
