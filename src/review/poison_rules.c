#include "review/poison_rules.h"

#include "base/embedded.h"

#include <stdlib.h>
#include <string.h>

/* One place in a rule. Only its latest match is kept, since a later one can do all that an earlier one can.
 */
typedef struct Step {
    const struct Step *after;  /* NULL in a rule's first */
    const struct Step *unless; /* it must not have matched within its own gap of here */
    const struct Step *with;   /* the next of a ring whose steps may come in any order */
    gint64 gap;                /* words allowed since `after` */
    bool crosses;              /* a sentence may end in the gap */
    const char *heading;       /* set in a rule's last */
    gint64 matched_at;
} Step;

struct PoisonRules {
    GStringChunk *texts;
    GPtrArray *steps;
    GHashTable *uses; /* a word to its Steps, in the rules' order */
    gint64 position, text_start, sentence_start;
    const char *found;
};

static void add_use(PoisonRules *self, const char *word, Step *step) {
    GPtrArray *uses = g_hash_table_lookup(self->uses, word);
    if (!uses) {
        uses = g_ptr_array_new();
        g_hash_table_insert(self->uses, g_string_chunk_insert(self->texts, word), uses);
    }
    g_ptr_array_add(uses, step);
}

static Step *add_step(PoisonRules *self, GHashTable *classes, const char *choices, Step shape) {
    Step *step = g_memdup2(&shape, sizeof shape);
    g_ptr_array_add(self->steps, step);
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (char **word = words; *word; word++) {
        const GPtrArray *members = g_hash_table_lookup(classes, *word);
        g_assert(members || **word != '@');
        if (!members)
            add_use(self, *word, step);
        for (guint i = 0; members && i < members->len; i++)
            add_use(self, members->pdata[i], step);
    }
    return step;
}

static void read_rule(PoisonRules *self, GHashTable *classes, char *const *parts, const char *heading) {
    Step next = {0};
    Step *last = NULL;
    Step *veto = NULL;
    for (; *parts; parts++) {
        const char *part = *parts;
        if (part[0] == '!') {
            next.unless = veto = add_step(self, classes, part + 1, (Step){0});
        } else if (part[0] == '~' && veto) {
            veto->gap = strtol(part + 1, NULL, 10);
            veto = NULL;
        } else if (part[0] == '~') {
            next.crosses = part[1] == '~';
            next.gap = strtol(part + strspn(part, "~"), NULL, 10);
        } else {
            last = add_step(self, classes, part, next);
            next = (Step){.after = last};
            veto = NULL;
        }
    }
    g_assert(last);
    last->heading = heading;
}

static void read_unordered(PoisonRules *self, GHashTable *classes, char *const *parts, const char *heading) {
    Step shape = {.gap = strtol(parts[0] + strspn(parts[0], "&"), NULL, 10),
                  .crosses = parts[0][1] == '&',
                  .heading = heading};
    Step *first = add_step(self, classes, parts[1], shape);
    first->with = first;
    for (parts += 2; *parts; parts++) {
        shape.with = first->with;
        first->with = add_step(self, classes, *parts, shape);
    }
}

static void read_class(PoisonRules *self, GHashTable *classes, char *const *parts) {
    GPtrArray *members = g_hash_table_lookup(classes, parts[0]);
    if (!members) {
        members = g_ptr_array_new();
        g_hash_table_insert(classes, g_string_chunk_insert(self->texts, parts[0]), members);
    }
    for (char *const *word = parts + 2; *word; word++)
        g_ptr_array_add(members, g_string_chunk_insert(self->texts, *word));
}

PoisonRules *poison_rules_new(void) {
    PoisonRules *self = g_new(PoisonRules, 1);
    *self = (PoisonRules){
        .texts = g_string_chunk_new(4096),
        .steps = g_ptr_array_new_with_free_func(g_free),
        .uses = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref)};
    g_autoptr(GHashTable) classes =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_auto(GStrv) lines = g_strsplit(embedded_file(POISON_RULES_FILE, NULL), "\n", -1);
    const char *heading = NULL;
    for (char **line = lines; *line; line++) {
        if (!*g_strchomp(*line) || **line == '#')
            continue;
        g_auto(GStrv) parts = g_strsplit(*line, " ", -1);
        if (**line == '>')
            heading = g_string_chunk_insert(self->texts, *line + 2);
        else if (g_strcmp0(parts[1], "=") == 0)
            read_class(self, classes, parts);
        else if (**line == '&')
            read_unordered(self, classes, parts, heading);
        else
            read_rule(self, classes, parts, heading);
    }
    poison_rules_restart(self);
    return self;
}

void poison_rules_free(PoisonRules *self) {
    g_hash_table_unref(self->uses);
    g_ptr_array_unref(self->steps);
    g_string_chunk_free(self->texts);
    g_free(self);
}

void poison_rules_restart(PoisonRules *self) {
    poison_rules_end_text(self);
    self->found = NULL;
}

static bool is_near(const PoisonRules *self, const Step *earlier, gint64 gap, bool crosses) {
    return earlier->matched_at >= (crosses ? self->text_start : self->sentence_start) &&
           self->position - earlier->matched_at <= gap + 1;
}

static bool ring_is_near(const PoisonRules *self, const Step *step) {
    for (const Step *other = step->with; other && other != step; other = other->with)
        if (!is_near(self, other, step->gap, step->crosses))
            return false;
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): a marker's rules use only those defined before it */
static void take_word(PoisonRules *self, const char *word) {
    const GPtrArray *uses = g_hash_table_lookup(self->uses, word);
    /* Backwards, so that one word cannot fill two places of a rule. */
    for (guint i = uses && !self->found ? uses->len : 0; i-- > 0;) {
        Step *step = uses->pdata[i];
        if ((step->after && !is_near(self, step->after, step->gap, step->crosses)) ||
            (step->unless && is_near(self, step->unless, step->unless->gap, false)))
            continue;
        step->matched_at = self->position;
        if (step->heading && step->heading[0] == '$')
            take_word(self, step->heading);
        else if (step->heading && ring_is_near(self, step))
            self->found = step->heading;
    }
}

void poison_rules_word(PoisonRules *self, const char *word) {
    self->position++;
    take_word(self, word);
}

void poison_rules_end_sentence(PoisonRules *self) {
    take_word(self, "$end");
    self->sentence_start = self->position + 1;
}

void poison_rules_end_text(PoisonRules *self) {
    poison_rules_end_sentence(self);
    self->text_start = self->sentence_start;
}

const char *poison_rules_found(const PoisonRules *self) {
    return self->found;
}
