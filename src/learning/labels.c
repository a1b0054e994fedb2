#include "learning/labels.h"

#include "base/text.h"
#include "catalog/dense.h"

#include <string.h>

#define SAME_TEXT 0.99F /* cosines, since the text itself may not be kept */
#define SAME_SUBJECT 0.7F
enum { CHOICES = 4 }; /* the likeliest candidates: those that a question is taken to be about */

/* One text, and all that happened to it. Its lists borrow from the events. */
typedef struct Need Need;
struct Need {
    const LearningEvent *first; /* its first search */
    gint64 at;                  /* of its latest search */
    size_t place, last_place;   /* of its first and latest search among the events */
    const LearningEvent *latest;
    GPtrArray *offered, *used;
    bool retried;  /* the host looked further */
    bool tried;    /* a tool may have been called for it, if in vain */
    Need *follows; /* the text that this one may be a rewording of */
};

typedef struct {
    const GPtrArray *events;
    size_t place;     /* of the event in hand */
    GPtrArray *needs; /* by their latest search, oldest first */
    gint64 last_call;
    const LearningEvent *called, *called_before; /* the latest successful calls of two different tools */
    /* An event so far is not settled. If a replica wrote it late, it may explain a settled call. */
    bool fresh;
    Labels labels;
} Replay;

static void need_free(void *data) {
    Need *need = data;
    g_ptr_array_unref(need->offered);
    g_ptr_array_unref(need->used);
    g_free(need);
}

static bool holds(GPtrArray *ids, const char *id) {
    return g_ptr_array_find_with_equal_func(ids, id, g_str_equal, NULL);
}

static void add_once(GPtrArray *ids, const char *id) {
    if (!holds(ids, id))
        g_ptr_array_add(ids, (char *)id);
}

/* The `back`th latest need, or NULL once they are out of reach. */
static Need *recent(const Replay *self, size_t back) {
    Need *need = back < self->needs->len ? self->needs->pdata[self->needs->len - 1 - back] : NULL;
    const LearningEvent *now = self->events->pdata[self->place];
    return need && self->place - need->last_place <= LABEL_EVENTS && now->at - need->at < LABEL_WINDOW ? need
                                                                                                       : NULL;
}

static float cosine(const QuerySample *a, const QuerySample *b) {
    size_t width = a->vector.width;
    return width == b->vector.width && width == dense_padded(width) ? vector_cosine(a->vector, b->vector) : 0;
}

/* A text that was served and is then searched afresh is a new need. */
static Need *find_repeated(const Replay *self, const LearningEvent *search) {
    Need *need = NULL;
    for (size_t back = 0; (need = recent(self, back)); back++)
        if (cosine(&need->first->sample, &search->sample) > SAME_TEXT)
            return search->kind == LEARNING_RETRY || !need->used->len ? need : NULL;
    return NULL;
}

/* The unserved text whose offer `search` excludes, or else the one just before, if it met with a question. */
static Need *find_reworded(const Replay *self, const LearningEvent *search) {
    Need *need = NULL;
    for (size_t back = 0; (need = recent(self, back)); back++)
        for (char **id = search->excluded; need->at < search->at && !need->used->len && *id; id++)
            if (holds(need->offered, *id))
                return need;
    for (size_t back = 0; (need = recent(self, back)); back++)
        if (need->at < search->at)
            return need->first->clarified && !need->used->len ? need : NULL;
    return NULL;
}

static void take_search(Replay *self, const LearningEvent *search) {
    Need *need = find_repeated(self, search);
    guint index = 0;
    if (need && g_ptr_array_find(self->needs, need, &index)) {
        g_ptr_array_steal_index(self->needs, index);
        need->retried |= search->kind == LEARNING_RETRY;
    } else {
        need = g_new(Need, 1);
        *need = (Need){.first = search,
                       .place = self->place,
                       .offered = g_ptr_array_new(),
                       .used = g_ptr_array_new(),
                       .follows = find_reworded(self, search)};
    }
    need->latest = search;
    need->at = search->at;
    need->last_place = self->place;
    g_ptr_array_add(self->needs, need);
    for (char **id = search->tools; *id; id++)
        add_once(need->offered, *id);
}

static size_t rank_in(const Need *need, const char *tool_id) {
    return query_sample_rank(&need->first->sample, tool_id);
}

/* Lower is likelier; G_MAXSIZE if the tool is no likely answer to it at all. */
static size_t distance(const Replay *self, const Need *need, const char *tool_id) {
    size_t rank = rank_in(need, tool_id);
    if (rank == MAX_OPTIONS)
        return G_MAXSIZE;
    if (need->used->len) /* it can only gain a further tool while it is the latest */
        return need->at == recent(self, 0)->at ? rank + MAX_OPTIONS + CHOICES : G_MAXSIZE;
    if (need->at < self->last_call && need->at != recent(self, 0)->at) /* it may have been given up */
        return rank < CHOICES ? rank + MAX_OPTIONS : G_MAXSIZE;
    return rank;
}

/* Among the `depth` latest needs. */
static Need *find_by_rank(const Replay *self, const char *tool_id, size_t depth) {
    Need *best = NULL;
    size_t least = G_MAXSIZE;
    for (size_t back = 0; back < depth; back++) {
        size_t own = distance(self, recent(self, back), tool_id);
        best = own < least ? recent(self, back) : best;
        least = MIN(least, own);
    }
    return best;
}

/* The one text that has been searched since the last call, its earlier wording aside. */
static Need *find_lone(const Replay *self) {
    Need *latest = recent(self, 0);
    if (!latest || latest->at < self->last_call || latest->used->len)
        return NULL;
    const Need *other = NULL;
    for (size_t back = 1; (other = recent(self, back)) && other->at > self->last_call; back++)
        if (other != latest->follows)
            return NULL;
    return latest;
}

static bool was_offered(const Need *need, const char *tool_id) {
    return holds(need->offered, tool_id) || list_has(need->latest->alternatives, tool_id);
}

static Need *find_answered(const Replay *self, const char *tool_id) {
    size_t back = 0;
    Need *need = NULL;
    for (; (need = recent(self, back)) && !holds(need->used, tool_id); back++)
        if (was_offered(need, tool_id) && (!need->used->len || need->at == recent(self, 0)->at))
            return need;
    /* If the tool has served an earlier text, only a later one can claim the call, and only on evidence. */
    Need *ranked = find_by_rank(self, tool_id, back);
    Need *lone = ranked ? NULL : find_lone(self);
    bool unrelated = lone && need && cosine(&lone->first->sample, &need->first->sample) < SAME_SUBJECT;
    return lone && !unrelated ? lone : ranked;
}

static GStrv copy_except(GPtrArray *ids, GPtrArray *except, const char *also) {
    GPtrArray *copy = g_ptr_array_new();
    for (guint i = 0; i < ids->len; i++)
        if (!(except && holds(except, ids->pdata[i])) && g_strcmp0(ids->pdata[i], also) != 0)
            g_ptr_array_add(copy, g_strdup(ids->pdata[i]));
    return list_finish(copy);
}

/* Tools of different servers follow each other because of the task, and not because one needs the other. */
static const char *previous_of(const Replay *self, const char *tool_id) {
    const LearningEvent *before = tool_id ? self->called_before : NULL;
    bool related = before && self->called->at - before->at < LABEL_WINDOW &&
                   strncmp(before->tools[0], tool_id, strcspn(tool_id, ".") + 1) == 0;
    return related ? before->tools[0] : NULL;
}

static void add_example(Replay *self, const Need *need, const char *tool_id) {
    const QuerySample *sample = &need->first->sample;
    g_autoptr(GPtrArray) shown = g_ptr_array_copy(need->offered, NULL, NULL);
    for (size_t i = 0; need->first->clarified && i < MIN(sample->option_count, CHOICES); i++)
        add_once(shown, sample->options[i].tool_id);
    Example *example = g_new(Example, 1);
    *example = (Example){.at = need->first->at,
                         .sample = query_sample_copy(sample),
                         .tool_id = g_strdup(tool_id),
                         .rejected = copy_except(shown, need->used, tool_id),
                         .companions = copy_except(need->used, NULL, NULL),
                         .previous_id = g_strdup(previous_of(self, tool_id))};
    g_ptr_array_add(self->labels.examples, example);
}

static void serve(Replay *self, Need *need, const LearningEvent *call) {
    need->tried = true;
    if (call->kind != LEARNING_CALL)
        return;
    if (self->fresh && !call->taught) {
        add_example(self, need, call->tools[0]);
        g_ptr_array_add(self->labels.teachers, (LearningEvent *)call);
    }
    add_once(need->used, call->tools[0]);
}

/* The link may be wrong or missing, so no text from `since` on can be said to have gone unserved. */
static void cast_doubt(const Replay *self, gint64 since) {
    Need *need = NULL;
    for (size_t back = 0; (need = recent(self, back)) && need->at >= since; back++)
        need->tried = true;
}

/* The text whose hit the tool was last offered to prepare for, unless it has been offered for a job since. */
static Need *find_prepared(const Replay *self, const char *tool_id) {
    Need *need = NULL;
    for (size_t back = 0; (need = recent(self, back)) && !was_offered(need, tool_id); back++)
        if (list_has(need->latest->prerequisites, tool_id))
            return need;
    return NULL;
}

static void note_order(Replay *self, const LearningEvent *call) {
    if (call->kind != LEARNING_CALL || !call->tools[0])
        return;
    if (self->called && !g_str_equal(self->called->tools[0], call->tools[0]))
        self->called_before = self->called;
    self->called = call;
}

static void take_call(Replay *self, const LearningEvent *call) {
    note_order(self, call);
    Need *prepared = call->tools[0] ? find_prepared(self, call->tools[0]) : NULL;
    if (prepared) {
        prepared->tried = true;
        return;
    }
    Need *need = call->tools[0] ? find_answered(self, call->tools[0]) : NULL;
    cast_doubt(self, need ? need->at : self->last_call);
    self->last_call = call->at;
    if (!need)
        return;
    serve(self, need, call);
    /* What came after a question may be another subject altogether, so the tool must have been a choice. */
    Need *earlier = need->follows;
    if (earlier && !earlier->used->len &&
        rank_in(earlier, call->tools[0]) < (earlier->first->clarified ? CHOICES : MAX_OPTIONS))
        serve(self, earlier, call);
}

/* A need whose first search is a retry has lost its beginning, or never had one. A question that the person
 * did not answer says nothing about the tools. */
static bool went_unserved(const Need *need) {
    return need->retried && !need->tried && need->first->kind == LEARNING_SEARCH && !need->first->clarified;
}

static size_t count_spent(const GPtrArray *events, gint64 now) {
    size_t spent = events->len - MIN(events->len, LABEL_EVENTS);
    while (spent < events->len && ((const LearningEvent *)events->pdata[spent])->at <= now - LABEL_WINDOW)
        spent++;
    return spent;
}

static int by_time(const void *a, const void *b) {
    gint64 first = (*(Example *const *)a)->at;
    gint64 second = (*(Example *const *)b)->at;
    return (first > second) - (first < second);
}

Labels labels_draw(const GPtrArray *events, gint64 now) {
    g_autoptr(GPtrArray) needs = g_ptr_array_new_with_free_func(need_free);
    Replay self = {.events = events,
                   .needs = needs,
                   .labels = {g_ptr_array_new_with_free_func((GDestroyNotify)example_free), g_ptr_array_new(),
                              count_spent(events, now)}};
    for (; self.place < events->len; self.place++) {
        const LearningEvent *event = events->pdata[self.place];
        self.fresh |= !event->settled;
        if (event->kind == LEARNING_SEARCH || event->kind == LEARNING_RETRY)
            take_search(&self, event);
        else
            take_call(&self, event);
    }
    for (guint i = 0; i < needs->len; i++) {
        const Need *need = needs->pdata[i];
        if (need->place < self.labels.spent && went_unserved(need))
            add_example(&self, need, NULL);
    }
    g_ptr_array_sort(self.labels.examples, by_time); /* stable */
    return self.labels;
}

void labels_clear(Labels *self) {
    g_ptr_array_unref(self->examples);
    g_ptr_array_unref(self->teachers);
}
