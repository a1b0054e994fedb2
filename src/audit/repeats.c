#include "audit/repeats.h"

#include "base/json/writer.h"

#include <string.h>

enum { MAX_TEXT_BYTES = 500 };

struct Repeats {
    pthread_mutex_t lock;
    GHashTable *kinds; /* of Kind, by its text */
};

typedef struct {
    AuditRecord record;
    GStringChunk *strings; /* of the record, and `text` */
    char *text;
    gint64 repeats;
    Deadline until;
} Kind;

static void kind_free(void *data) {
    Kind *self = data;
    g_string_chunk_free(self->strings);
    g_free(self);
}

/* Details are left out: they differ from one to the next, and the first record has its own. */
static Kind *kind_new(const AuditRecord *like) {
    Kind *self = g_new(Kind, 1);
    *self = (Kind){.record = {like->actor, like->action, like->outcome, like->target, like->reason},
                   .strings = g_string_chunk_new(256),
                   .until = deadline_in(REPEAT_SECONDS)};
    AuditRecord *r = &self->record;
    const char **texts[] = {&r->actor.kind,   &r->actor.name,    &r->actor.token_id, &r->actor.channel,
                            &r->actor.preset, &r->actor.address, &r->action,         &r->outcome,
                            &r->target,       &r->reason};
    g_autoptr(GString) all = g_string_new("[");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const char *text = *texts[i];
        if (text)
            *texts[i] = g_string_chunk_insert_len(self->strings, text, (gssize)strnlen(text, MAX_TEXT_BYTES));
        write_string(all, NULL, text ? *texts[i] : "");
    }
    self->text = g_string_chunk_insert(self->strings, all->str);
    return self;
}

Repeats *repeats_new(void) {
    Repeats *self = g_new(Repeats, 1);
    *self =
        (Repeats){PTHREAD_MUTEX_INITIALIZER, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, kind_free)};
    return self;
}

void repeats_free(Repeats *self) {
    g_hash_table_unref(self->kinds);
    g_free(self);
}

bool repeats_count(Repeats *self, const AuditRecord *record) {
    Kind *kind = kind_new(record);
    LOCK(&self->lock);
    Kind *known = g_hash_table_lookup(self->kinds, kind->text);
    if (!known && g_hash_table_size(self->kinds) >= MAX_REPEAT_KINDS) {
        kind_free(kind);
        kind = kind_new(&(AuditRecord){{.kind = "several"}, record->action, .outcome = record->outcome});
        known = g_hash_table_lookup(self->kinds, kind->text);
    }
    if (!known) {
        g_hash_table_insert(self->kinds, kind->text, kind);
        return false;
    }
    known->repeats++;
    kind_free(kind);
    return true;
}

static GPtrArray *take_ended(Repeats *self, Deadline now) {
    GPtrArray *ended = g_ptr_array_new_with_free_func(kind_free);
    LOCK(&self->lock);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, self->kinds);
    for (void *kind; g_hash_table_iter_next(&iter, NULL, &kind);)
        if (((Kind *)kind)->until <= now) {
            g_hash_table_iter_steal(&iter);
            g_ptr_array_add(ended, kind);
        }
    return ended;
}

void repeats_settle(Repeats *self, Deadline now, RecordFunc keep, void *data) {
    g_autoptr(GPtrArray) ended = take_ended(self, now);
    for (guint i = 0; i < ended->len; i++) {
        const Kind *kind = ended->pdata[i];
        g_autofree char *details = g_strdup_printf("{\"repeats\":%" G_GINT64_FORMAT "}", kind->repeats);
        AuditRecord summary = kind->record;
        summary.details = details;
        if (kind->repeats)
            keep(&summary, data);
    }
}
