#include "catalog/merged.h"

#include <string.h>

enum {
    FEWEST_SERVERS = 48, /* below this, asking each listing is as fast */
    BUCKET_BITS = 16,
    BUCKETS = 1 << BUCKET_BITS,
    FILTER_WORDS = 4,
    SPELLED_LETTERS = 5, /* text_spells lets a word differ after these */
};

typedef struct {
    Term term;
    Use use; /* with the server's place in the catalog */
} Entry;

/* A Bloom filter of the runs of three ASCII letters or digits in a text, whatever stands between them. */
typedef struct {
    guint64 bits[FILTER_WORDS];
} Trigrams;

struct MergedIndex {
    pthread_mutex_t lock; /* guards building the rest */
    guint32 *starts;      /* of each bucket's entries, and the end of the last */
    Entry *entries;       /* within a bucket, in the catalog's order */
    char *rows;           /* the memory of `scans` */
    /* For each of the catalog's servers. */
    bool *holds;
    Scan *scans;
    Trigrams *names;
};

MergedIndex *merged_new(void) {
    MergedIndex *self = g_new(MergedIndex, 1);
    *self = (MergedIndex){.lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void merged_free(MergedIndex *self) {
    pthread_mutex_destroy(&self->lock);
    g_free(self->holds);
    g_free(self->scans);
    g_free(self->names);
    g_free(self->rows);
    g_free(self->starts);
    g_free(self->entries);
    g_free(self);
}

static size_t bucket_of(Term term) {
    return term >> (32 - BUCKET_BITS);
}

static const Index *held_index(const Server *server) {
    return server->listing && !server->user && server->spec->tier == TIER_ORG ? server->listing->index : NULL;
}

static Postings held_postings(const Server *server) {
    return held_index(server) ? index_all_postings(held_index(server)) : (Postings){0};
}

/* A counting sort. */
static void merge_postings(MergedIndex *self, const GPtrArray *servers) {
    self->starts = g_new0(guint32, BUCKETS + 1);
    for (guint s = 0; s < servers->len; s++) {
        Postings postings = held_postings(servers->pdata[s]);
        for (size_t i = 0; i < postings.count; i++)
            self->starts[bucket_of(postings.items[i].term) + 1]++;
    }
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        self->starts[bucket + 1] += self->starts[bucket];
    self->entries = g_new(Entry, self->starts[BUCKETS] + 1);
    g_autofree guint32 *next = g_memdup2(self->starts, BUCKETS * sizeof *next);
    for (guint s = 0; s < servers->len; s++) {
        Postings postings = held_postings(servers->pdata[s]);
        for (size_t i = 0; i < postings.count; i++) {
            Posting posting = postings.items[i];
            self->entries[next[bucket_of(posting.term)]++] =
                (Entry){posting.term, {s, posting.tool, posting.weight}};
        }
    }
}

static void *append(char **end, const void *data, size_t size) {
    void *copy = memcpy(*end, data, size);
    *end += size;
    return copy;
}

/* Every size is a multiple of four, so the numbers stay aligned. */
static void merge_scans(MergedIndex *self, const GPtrArray *servers) {
    self->scans = g_new0(Scan, servers->len);
    size_t size = 1;
    for (guint s = 0; s < servers->len; s++) {
        Scan *scan = &self->scans[s];
        *scan = self->holds[s] ? index_scan(held_index(servers->pdata[s])) : (Scan){0};
        size += scan->rows * (scan->width + sizeof *scan->steps + sizeof *scan->owners);
    }
    char *end = self->rows = g_malloc(size);
    for (Scan *scan = self->scans; scan < self->scans + servers->len; scan++) {
        if (!scan->rows)
            continue;
        scan->vectors = append(&end, scan->vectors, scan->rows * scan->width);
        scan->steps = append(&end, scan->steps, scan->rows * sizeof *scan->steps);
        scan->owners = append(&end, scan->owners, scan->rows * sizeof *scan->owners);
    }
}

/* Reads `letters` of them at most. */
static void add_trigrams(Trigrams *self, const char *text, size_t letters) {
    guint32 last = 0;
    for (size_t seen = 0; text && *text && seen < letters; text++) {
        if (!g_ascii_isalnum(*text))
            continue;
        last = (last << 8 | (guint32)g_ascii_tolower(*text)) & 0xFFFFFF;
        guint32 bit = last * 2654435761U >> 24;
        self->bits[bit / 64] |= (guint64)(++seen >= 3) << bit % 64;
    }
}

static void build(MergedIndex *self, const GPtrArray *servers) {
    self->holds = g_new(bool, servers->len);
    self->names = g_new0(Trigrams, servers->len);
    for (guint s = 0; s < servers->len; s++) {
        const Server *server = servers->pdata[s];
        self->holds[s] = held_index(server);
        Product product = server->listing ? server->listing->product : (Product){0};
        const char *names[] = {server->aliases, product.name, product.title};
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            add_trigrams(&self->names[s], names[i], SIZE_MAX);
    }
    merge_scans(self, servers);
    merge_postings(self, servers);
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

Scan *merged_scans(const Scope *scope) {
    const MergedIndex *self = merged_for(scope);
    Scan *scans = g_new0(Scan, scope->count + 1);
    for (size_t place = 0; place < scope->count; place++) {
        if (self && self->holds[scope->origins[place]])
            scans[place] = self->scans[scope->origins[place]];
        else if (scope->servers[place]->listing)
            scans[place] = index_scan(scope->servers[place]->listing->index);
    }
    return scans;
}

void merged_mark_named(const Scope *scope, const char *word, bool *maybe) {
    const MergedIndex *self = merged_for(scope);
    Trigrams wanted = {0};
    if (g_str_is_ascii(word))
        add_trigrams(&wanted, word, SPELLED_LETTERS);
    for (size_t place = 0; place < scope->count; place++) {
        guint64 lacking = 0;
        for (size_t i = 0; self && i < FILTER_WORDS; i++)
            lacking |= wanted.bits[i] & ~self->names[scope->origins[place]].bits[i];
        maybe[place] |= !lacking;
    }
}
