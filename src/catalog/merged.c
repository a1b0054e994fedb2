#include "catalog/merged.h"

#include "catalog/index.h"

enum {
    FEWEST_SERVERS = 48, /* below this, asking each listing is as fast */
    BUCKET_BITS = 16,
    BUCKETS = 1 << BUCKET_BITS,
};

typedef struct {
    Term term;
    Use use; /* with the server's place in the catalog */
} Entry;

struct MergedIndex {
    pthread_mutex_t lock; /* guards building the rest */
    bool *holds;          /* for each of the catalog's servers */
    guint32 *starts;      /* of each bucket's entries, and the end of the last */
    Entry *entries;       /* within a bucket, in the catalog's order */
};

MergedIndex *merged_new(void) {
    MergedIndex *self = g_new(MergedIndex, 1);
    *self = (MergedIndex){.lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void merged_free(MergedIndex *self) {
    pthread_mutex_destroy(&self->lock);
    g_free(self->holds);
    g_free(self->starts);
    g_free(self->entries);
    g_free(self);
}

static size_t bucket_of(Term term) {
    return term >> (32 - BUCKET_BITS);
}

static Postings shared_postings(const Server *server) {
    bool shared = server->listing && !server->user && server->spec->tier == TIER_ORG;
    return shared ? index_all_postings(server->listing->index) : (Postings){0};
}

/* A counting sort. */
static void build(MergedIndex *self, const GPtrArray *servers) {
    self->holds = g_new(bool, servers->len);
    self->starts = g_new0(guint32, BUCKETS + 1);
    for (guint s = 0; s < servers->len; s++) {
        Postings postings = shared_postings(servers->pdata[s]);
        self->holds[s] = postings.count;
        for (size_t i = 0; i < postings.count; i++)
            self->starts[bucket_of(postings.items[i].term) + 1]++;
    }
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        self->starts[bucket + 1] += self->starts[bucket];
    self->entries = g_new(Entry, self->starts[BUCKETS] + 1);
    g_autofree guint32 *next = g_memdup2(self->starts, BUCKETS * sizeof *next);
    for (guint s = 0; s < servers->len; s++) {
        Postings postings = shared_postings(servers->pdata[s]);
        for (size_t i = 0; i < postings.count; i++) {
            Posting posting = postings.items[i];
            self->entries[next[bucket_of(posting.term)]++] =
                (Entry){posting.term, {s, posting.tool, posting.weight}};
        }
    }
}

/* NULL if the scope is too small to need it. */
static const MergedIndex *merged_for(const Scope *scope) {
    MergedIndex *self = scope->catalog->merged;
    if (scope->count < FEWEST_SERVERS)
        return NULL;
    LOCK(&self->lock);
    if (!self->entries)
        build(self, scope->catalog->servers);
    return self;
}

static void ask_listing(const Listing *listing, guint32 place, Term term, GArray *uses) {
    Postings postings = listing ? index_postings(listing->index, term) : (Postings){0};
    for (size_t i = 0; i < postings.count; i++)
        g_array_append_vals(uses, &(Use){place, postings.items[i].tool, postings.items[i].weight}, 1);
}

GArray *merged_uses(const Scope *scope, Term term) {
    const MergedIndex *self = merged_for(scope);
    size_t at = self ? self->starts[bucket_of(term)] : 0;
    size_t end = self ? self->starts[bucket_of(term) + 1] : 0;
    GArray *uses = g_array_sized_new(FALSE, FALSE, sizeof(Use), end - at);
    for (guint32 place = 0; place < scope->count; place++) {
        guint32 origin = scope->origins[place];
        if (!self || !self->holds[origin]) {
            ask_listing(scope->servers[place]->listing, place, term, uses);
            continue;
        }
        for (; at < end && self->entries[at].use.server <= origin; at++) {
            Entry entry = self->entries[at];
            if (entry.term == term && entry.use.server == origin)
                g_array_append_vals(uses, &(Use){place, entry.use.tool, entry.use.weight}, 1);
        }
    }
    return uses;
}
