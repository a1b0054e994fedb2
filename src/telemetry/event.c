#include "telemetry/event.h"

#include <string.h>

enum { MAX_REQUEST_BYTES = 2000, MAX_NAME_BYTES = 300, MAX_ITEMS = 128 };

/* The same walk first measures a copy, while `block` is NULL, and then makes it. */
typedef struct {
    char *block;
    size_t used;
} Packer;

static const char *pack_text(Packer *packer, const char *text, size_t limit) {
    if (!text)
        return NULL;
    size_t size = strnlen(text, limit);
    while (size && (text[size] & 0xC0) == 0x80)
        size--;
    char *copy = packer->block ? packer->block + packer->used : NULL;
    packer->used += size + 1;
    if (copy) {
        memcpy(copy, text, size);
        copy[size] = '\0';
    }
    return copy;
}

static const char *const *pack_list(Packer *packer, const char *const *list) {
    if (!list)
        return NULL;
    size_t count = 0;
    while (count < MAX_ITEMS && list[count])
        count++;
    packer->used += -packer->used % sizeof(char *);
    const char **copy = packer->block ? (const char **)(void *)(packer->block + packer->used) : NULL;
    packer->used += (count + 1) * sizeof(char *);
    for (size_t i = 0; i <= count; i++) {
        const char *item = i < count ? pack_text(packer, list[i], MAX_NAME_BYTES) : NULL;
        if (copy)
            copy[i] = item;
    }
    return copy;
}

static bool is_too_long(const char *text, size_t limit) {
    return text && strnlen(text, limit + 1) > limit;
}

static Event pack(Packer *packer, const Event *self) {
    Event copy = *self;
    const char **names[] = {&copy.caller.user, &copy.caller.channel, &copy.caller.preset, &copy.token_id,
                            &copy.label,       &copy.reason,         &copy.host};
    packer->used = sizeof(Event);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        *names[i] = pack_text(packer, *names[i], MAX_NAME_BYTES);
    copy.request = pack_text(packer, self->request, MAX_REQUEST_BYTES);
    copy.tools = pack_list(packer, self->tools);
    copy.steps = pack_list(packer, self->steps);
    copy.exclude = pack_list(packer, self->exclude);
    copy.blocked = pack_list(packer, self->blocked);
    copy.caller.groups =
        pack_text(packer, self->kind == EVENT_SEARCH ? self->caller.groups : NULL, MAX_REQUEST_BYTES);
    copy.is_cut = is_too_long(self->request, MAX_REQUEST_BYTES);
    for (const char *const *step = self->steps; step && *step; step++)
        copy.is_cut |= is_too_long(*step, MAX_NAME_BYTES);
    return copy;
}

Event *event_copy(const Event *self, size_t *size) {
    Packer packer = {0};
    pack(&packer, self);
    *size = packer.used;
    Event *copy = g_malloc(packer.used);
    packer.block = (char *)copy;
    *copy = pack(&packer, self);
    return copy;
}

size_t event_tool_count(const Event *self) {
    return self->tools ? g_strv_length((char **)self->tools) : 0;
}

gint64 event_tokens_saved(const Event *self) {
    return MAX(self->catalog_tokens - self->routed_tokens, 0);
}

const char *stage_name(Stage stage) {
    static const char *const names[STAGES] = {"search", "retrieval", "judge", "invoke", "route"};
    return names[stage];
}

gint64 event_stage_micros(const Event *self, Stage stage) {
    static const EventKind kinds[STAGES] = {EVENT_SEARCH, EVENT_SEARCH, EVENT_SEARCH, EVENT_INVOKE,
                                            EVENT_ROUTE};
    if (self->kind != kinds[stage])
        return -1;
    return stage == STAGE_RETRIEVAL ? self->retrieval_micros
           : stage == STAGE_JUDGE   ? self->judge_micros
                                    : self->micros;
}
