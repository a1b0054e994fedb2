/* Decides each tool's traits and status. A verdict depends only on the definition and its stored review,
 * so all processes reach the same one, and a review that is up to date is simply believed. */
#include "review/verdicts.h"

#include "base/embedded.h"
#include "base/json/writer.h"
#include "base/log.h"
#include "base/text.h"
#include "review/checks.h"
#include "review/diff.h"
#include "review/poison.h"
#include "review/poison_rules.h"
#include "review/traits_features.h"
#include "store/tables/reviews.h"

#include <string.h>

/* Change it with the code of any check, so that stored verdicts are made again. */
#define CHECKS_VERSION "3"
#define NEW_CLAIM "it newly claims to be read-only"
#define NEW_DENIAL "it newly claims not to be destructive"
enum { MAX_RECORDED_DIFF_CHARS = 8000 };
/* These bits are stored. Gaining one of the CLAIMS would open invoke_read to a tool, and so holds it. */
enum { READ_ONLY = 1, DESTRUCTIVE = 2, PII = 4, HINTS_READ_ONLY = 8, LOOKS_READ_ONLY = 16 };
enum { CLAIMS = READ_ONLY | HINTS_READ_ONLY };

/* A tool, or the server's instructions as a tool with no name. */
typedef struct {
    const Tool *tool;
    bool read; /* its text has been, and the next three are set */
    TextTraits text;
    char *poison, *findings;
    StoredReview verdict; /* its strings are borrowed */
    bool changed;         /* from what is stored */
} ToolReview;

typedef struct {
    Listing *listing;
    const Listing *previous;
    char rules[HASH_SIZE];
    char *instructions_json;
    Tool instructions;
    ToolReview *items; /* one for each tool, and then the instructions if there are any */
    size_t count;
    Screen *screen;      /* made when first needed */
    GHashTable *reviews; /* NULL if the history is unknown */
} ListingReview;

ToolStatus verdict_status(const StoredReview *review) {
    bool refused = review->opinion == OPINION_BROKEN && !review->approved;
    return !review->status && refused ? TOOL_BROKEN : (ToolStatus)review->status;
}

bool verdict_only_looks_read_only(const StoredReview *review) {
    return (review->traits & (LOOKS_READ_ONLY | HINTS_READ_ONLY)) == LOOKS_READ_ONLY;
}

const char *verdict_reason(const StoredReview *review) {
    return review->status           ? review->reason
           : verdict_status(review) ? "the LLM's review found that it is no working tool"
                                    : NULL;
}

char *verdict_subject(const char *server_id, const char *name) {
    return g_strconcat(server_id, *name ? "." : NULL, name, NULL);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(StoredReview *const *)a)->name, (*(StoredReview *const *)b)->name);
}

GPtrArray *verdicts_listed(GHashTable *reviews) {
    GPtrArray *listed = g_ptr_array_new();
    GHashTableIter it;
    g_hash_table_iter_init(&it, reviews);
    for (void *review; g_hash_table_iter_next(&it, NULL, &review);)
        if (((const StoredReview *)review)->listed)
            g_ptr_array_add(listed, review);
    g_ptr_array_sort(listed, by_name);
    return listed;
}

/* The classifier's table opens with a hash of itself, which saves reading all of it for each listing. */
static void hash_rules(char hash[HASH_SIZE]) {
    g_autofree char *all =
        g_strdup_printf("%s%.*s%s%s", CHECKS_VERSION, HASH_SIZE, embedded_file(CLASSIFIER_TABLE, NULL),
                        embedded_file(WORD_CLASSES_FILE, NULL), embedded_file(POISON_RULES_FILE, NULL));
    hash_text(all, hash);
}

static void listing_review_init(ListingReview *self, Listing *listing, const Listing *previous) {
    *self = (ListingReview){
        .listing = listing, .previous = previous, .items = g_new0(ToolReview, listing->count + 1)};
    hash_rules(self->rules);
    for (; self->count < listing->count; self->count++)
        self->items[self->count].tool = &listing->tools[self->count];
    if (!listing->instructions)
        return;
    GString *json = g_string_new("{");
    write_string(json, "instructions", listing->instructions);
    write_object_end(json);
    self->instructions_json = g_string_free(json, FALSE);
    self->instructions = (Tool){.name = INSTRUCTIONS_ROW, .definition = span_of(self->instructions_json)};
    hash_text(self->instructions_json, self->instructions.hash);
    self->items[self->count++].tool = &self->instructions;
}

static void listing_review_clear(ListingReview *self) {
    for (size_t i = 0; i < self->count; i++) {
        g_free(self->items[i].poison);
        g_free(self->items[i].findings);
    }
    g_free(self->items);
    g_free(self->instructions_json);
    g_clear_pointer(&self->screen, screen_free);
    g_clear_pointer(&self->reviews, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ListingReview, listing_review_clear)

static void read_text(ListingReview *self, ToolReview *item) {
    if (item->read)
        return;
    item->read = true;
    if (!self->screen)
        self->screen = screen_new(self->listing);
    item->poison = screen_check(self->screen, item->tool->definition);
    if (item->tool == &self->instructions)
        return;
    item->text = classify_text(item->tool);
    GString *findings = g_string_new(NULL);
    checks_findings(item->tool, item->text, findings);
    item->findings = g_string_free(findings, findings->len == 0);
}

static int traits_pack(const Tool *tool, Traits traits, bool looks_read_only) {
    return traits.read_only * READ_ONLY | traits.destructive * DESTRUCTIVE | traits.pii * PII |
           (tool->hints_read_only == STATED_YES) * HINTS_READ_ONLY | looks_read_only * LOOKS_READ_ONLY;
}

static int traits_of_text(const Tool *tool, TextTraits text) {
    Traits traits = traits_resolve(tool, text);
    bool guessed = tool->hints_read_only == UNSTATED && text.traits.read_only && !traits.destructive;
    return traits_pack(tool, traits, traits.read_only || guessed);
}

/* For a tool that the store lacks, as after an outage, what this process served is all the history there is.
 */
static Baseline baseline_in_memory(const StoredReview *verdict, const Tool *old) {
    Baseline baseline = {.traits = verdict->traits};
    if (old && g_strcmp0(old->reason, NEW_CLAIM) == 0)
        return (Baseline){0};
    if (old && g_strcmp0(old->reason, NEW_DENIAL) == 0)
        return (Baseline){.traits = DESTRUCTIVE};
    if (old && !g_str_equal(old->hash, verdict->hash))
        return (Baseline){.traits = traits_pack(old, old->traits, old->looks_read_only)};
    g_strlcpy(baseline.hash, verdict->hash, HASH_SIZE);
    return baseline;
}

/* Why a changed tool would gain trust on its server's word alone, or NULL. */
static const char *find_new_claim(const ToolReview *item) {
    const StoredReview *verdict = &item->verdict;
    if (g_str_equal(verdict->baseline.hash, verdict->hash))
        return NULL;
    if (verdict->traits & ~verdict->baseline.traits & CLAIMS)
        return NEW_CLAIM;
    bool ungated = verdict->baseline.traits & ~verdict->traits & DESTRUCTIVE;
    return ungated && item->tool->hints_destructive == STATED_NO ? NEW_DENIAL : NULL;
}

/* The baseline moves only with a version that is served, so passing through a held one launders nothing. */
static void admit(ToolReview *item) {
    StoredReview *verdict = &item->verdict;
    const char *fault = *verdict->name ? checks_fault(item->tool) : NULL;
    const char *hold = item->poison ? item->poison : find_new_claim(item);
    verdict->status = fault ? TOOL_BROKEN : hold && !verdict->approved ? TOOL_HELD : TOOL_ADMITTED;
    verdict->reason = (char *)(fault ? fault : verdict->status ? hold : NULL);
    if (verdict->status)
        return;
    verdict->baseline = (Baseline){.traits = verdict->traits, .served = true};
    g_strlcpy(verdict->baseline.hash, verdict->hash, HASH_SIZE);
}

/* With no history, only what is already being served is taken at its word. */
static void distrust(ToolReview *item, const Tool *old) {
    StoredReview *verdict = &item->verdict;
    if (old && g_str_equal(old->hash, verdict->hash)) {
        verdict->traits = traits_pack(old, old->traits, old->looks_read_only);
        verdict->status = (int)old->status;
        verdict->reason = old->reason;
    } else {
        verdict->traits = (verdict->traits & ~READ_ONLY) | item->text.traits.destructive * DESTRUCTIVE;
    }
}

static void decide(ListingReview *self, ToolReview *item) {
    const Tool *tool = item->tool;
    const StoredReview *stored = self->reviews ? g_hash_table_lookup(self->reviews, tool->name) : NULL;
    bool same = stored && g_str_equal(stored->hash, tool->hash);
    item->changed = !same || !stored->listed || !g_str_equal(stored->rules, self->rules);
    StoredReview *verdict = &item->verdict;
    *verdict = same ? *stored : (StoredReview){.name = tool->name};
    if (!item->changed)
        return;

    read_text(self, item);
    g_strlcpy(verdict->hash, tool->hash, HASH_SIZE);
    g_strlcpy(verdict->rules, self->rules, HASH_SIZE);
    verdict->server_id = self->listing->server_id;
    verdict->traits = traits_of_text(tool, item->text);
    verdict->findings = item->findings;
    verdict->body = tool->definition.data;
    verdict->body_size = tool->definition.size;
    const Tool *old = self->previous ? listing_find(self->previous, tool->name) : NULL;
    verdict->baseline = stored ? stored->baseline : baseline_in_memory(verdict, old);
    admit(item);
    if (!self->reviews)
        distrust(item, old);
}

static bool is_gone(const ListingReview *self, const StoredReview *review) {
    return review->listed &&
           (*review->name ? !listing_find(self->listing, review->name) : !self->instructions_json);
}

/* Takes `reviews`. True if the store is behind. */
static bool decide_all(ListingReview *self, GHashTable *reviews) {
    g_clear_pointer(&self->reviews, g_hash_table_unref);
    self->reviews = reviews;
    bool behind = false;
    for (size_t i = 0; i < self->count; i++) {
        decide(self, &self->items[i]);
        behind |= self->items[i].changed;
    }
    if (!reviews)
        return true;
    GHashTableIter it;
    g_hash_table_iter_init(&it, reviews);
    for (void *review; !behind && g_hash_table_iter_next(&it, NULL, &review);)
        behind = is_gone(self, review);
    return behind;
}

static void record_change(Sql *sql, const BackendKey *key, const char *name, const char *kind, Span after) {
    g_autofree char *before = review_body(sql, key, name, false);
    g_autofree char *whole = diff_definitions(span_of(before), after);
    g_autofree char *diff = text_cut(whole, MAX_RECORDED_DIFF_CHARS);
    change_add(sql, key, &(StoredChange){(char *)name, (char *)kind, diff, g_get_real_time()});
}

/* A backend's first listing is no change. */
static void record(const ListingReview *self, Sql *sql, const BackendKey *key) {
    g_autoptr(GPtrArray) verdicts = g_ptr_array_new();
    for (size_t i = 0; i < self->count; i++) {
        ToolReview *item = &self->items[i];
        if (!item->changed)
            continue;
        const Tool *tool = item->tool;
        const StoredReview *stored = g_hash_table_lookup(self->reviews, tool->name);
        if (stored && !g_str_equal(stored->hash, tool->hash))
            record_change(sql, key, tool->name, "changed", tool->definition);
        else if (stored ? !stored->listed : g_hash_table_size(self->reviews) > 0)
            record_change(sql, key, tool->name, "added", tool->definition);
        if (item->verdict.status == TOOL_HELD)
            log_warn("%s%s is held until `switchboard mcp approve`: %s", *tool->name ? "" : "server ",
                     *tool->name ? tool->id : self->listing->server_id, item->verdict.reason);
        g_ptr_array_add(verdicts, &item->verdict);
    }
    g_autoptr(GPtrArray) listed = verdicts_listed(self->reviews);
    for (guint i = 0; i < listed->len; i++) {
        const StoredReview *review = listed->pdata[i];
        if (!is_gone(self, review))
            continue;
        record_change(sql, key, review->name, "removed", (Span){0});
        review_unlist(sql, key, review->name);
    }
    reviews_put(sql, key, verdicts);
    reviews_trim(sql, key);
}

static bool instructions_are_held(const ListingReview *self) {
    return self->instructions_json && self->items[self->count - 1].verdict.status;
}

static ToolStatus status_of(const ListingReview *self, size_t tool) {
    ToolStatus own = verdict_status(&self->items[tool].verdict);
    return !own && instructions_are_held(self) ? TOOL_HELD : own;
}

static void apply_verdicts(const ListingReview *self) {
    for (size_t i = 0; i < self->listing->count; i++) {
        Tool *tool = &self->listing->tools[i];
        const StoredReview *verdict = &self->items[i].verdict;
        tool->traits =
            (Traits){verdict->traits & READ_ONLY, verdict->traits & DESTRUCTIVE, verdict->traits & PII};
        tool->looks_read_only = verdict->traits & LOOKS_READ_ONLY;
        tool->status = status_of(self, i);
        const char *reason = verdict_reason(verdict);
        g_free(tool->reason);
        tool->reason = g_strdup(reason || !tool->status ? reason : "its server's instructions are held");
    }
}

/* True if the store is behind. */
static bool read_reviews(ListingReview *self, Store *store, const BackendKey *key, const char *history_key,
                         GError **error) {
    g_autoptr(Sql) sql = store_snapshot(store);
    bool joined = history_has_joined(sql, history_key, key);
    g_autofree char *history = history_source(sql, history_key, key);
    g_autoptr(GHashTable) reviews = reviews_get(sql, &(BackendKey){.definition = history, .user = key->user});
    return decide_all(self, sql_finish(sql, error) ? g_steal_pointer(&reviews) : NULL) || !joined;
}

/* Decides again, since another process may have written first. The texts have been read by now, so other
 * writers do not wait for that. */
static bool write_reviews(ListingReview *self, Store *store, const BackendKey *key, const char *history_key,
                          GError **error) {
    g_autoptr(Sql) sql = store_write_for(store, key);
    history_join(sql, history_key, key);
    g_autoptr(GHashTable) reviews = reviews_get(sql, key);
    if (sql_ok(sql) && decide_all(self, g_steal_pointer(&reviews)))
        record(self, sql, key);
    return sql_finish(sql, error);
}

bool review_listing(Store *store, const BackendKey *key, const char *history_key, Listing *listing,
                    const Listing *previous, GError **error) {
    g_auto(ListingReview) self = {0};
    listing_review_init(&self, listing, previous);
    bool behind = read_reviews(&self, store, key, history_key, error);
    bool stored = self.reviews && (!behind || write_reviews(&self, store, key, history_key, error));
    apply_verdicts(&self);
    return stored;
}

bool review_is_current(Store *store, const BackendKey *key, const char *history_key, const Listing *listing) {
    g_auto(ListingReview) self = {0};
    listing_review_init(&self, (Listing *)listing, listing);
    read_reviews(&self, store, key, history_key, NULL);
    for (size_t i = 0; i < listing->count; i++)
        if (status_of(&self, i) != listing->tools[i].status)
            return false;
    return self.reviews != NULL;
}

void review_listing_alone(Listing *listing) {
    g_auto(ListingReview) self = {0};
    listing_review_init(&self, listing, NULL);
    decide_all(&self, g_hash_table_new(g_str_hash, g_str_equal));
    apply_verdicts(&self);
}
