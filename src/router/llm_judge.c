#include "router/llm_judge.h"

#include "base/text.h"
#include "llm/client.h"
#include "router/llm_prompts.h"

enum { MAX_REWRITTEN_STEPS = 12, MAX_SENTENCE_CHARS = 300 };

struct LlmJudge {
    LlmCache *clients;
};

LlmJudge *llm_judge_new(void) {
    LlmJudge *self = g_new0(LlmJudge, 1);
    self->clients = llm_cache_new();
    return self;
}

void llm_judge_free(LlmJudge *self) {
    llm_cache_free(self->clients);
    g_free(self);
}

static json_object *ask(LlmJudge *self, const LlmSearch *search, LlmCall call, const char *message,
                        GError **error) {
    const LlmSettings *settings = &search->scope->catalog->config->llm;
    LlmOptions options = {settings->anthropic, settings->base_url, settings->model, settings->api_key};
    g_autoptr(Llm) llm = llm_cache_get(self->clients, &options);
    call.user = message;
    call.deadline = search->deadline;
    call.cancel = search->cancel;
    return llm_call(llm, &call, error);
}

/* The LLM's words reach the host and the terminal, so they are kept to one short line. NULL if blank. */
static char *sentence(const char *text) {
    g_autofree char *printable = text_printable(text ? text : "");
    return text_is_blank(printable) ? NULL : text_flatten(printable, MAX_SENTENCE_CHARS);
}

static const char *string_at(json_object *array, size_t index) {
    return json_object_get_string(json_object_array_get_idx(array, index));
}

GStrv llm_judge_rewrite(LlmJudge *self, const LlmSearch *search, GError **error) {
    g_autofree char *message = llm_rewrite_message(search);
    g_autoptr(json_object) answer = ask(self, search, llm_rewrite_call, message, error);
    if (!answer)
        return NULL;
    json_object *written = json_member(answer, "steps", json_type_array);
    GStrv steps = g_new0(char *, MAX_REWRITTEN_STEPS + 1);
    for (size_t i = 0, kept = 0; i < json_object_array_length(written) && kept < MAX_REWRITTEN_STEPS; i++) {
        steps[kept] = sentence(string_at(written, i));
        kept += steps[kept] != NULL;
    }
    return steps;
}

static const Hit *find_shown(const GPtrArray *shown, const char *id) {
    for (guint i = 0; i < shown->len; i++) {
        const Hit *hit = shown->pdata[i];
        if (g_str_equal(hit->tool->id, id))
            return hit;
    }
    return NULL;
}

static void choose_once(LlmVerdict *verdict, size_t index) {
    for (size_t i = 0; i < verdict->count; i++)
        if (verdict->chosen[i] == index)
            return;
    verdict->chosen[verdict->count++] = index;
}

bool llm_judge_choose(LlmJudge *self, const LlmSearch *search, const Hit *candidates, size_t count,
                      LlmVerdict *verdict, GError **error) {
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (size_t i = 0; i < count && shown->len < LLM_MAX_CANDIDATES; i++)
        if (!find_shown(shown, candidates[i].tool->id))
            g_ptr_array_add(shown, (gpointer)&candidates[i]);
    g_autofree char *message = llm_choose_message(search, (const Hit *const *)shown->pdata, shown->len);
    g_autoptr(json_object) answer = ask(self, search, llm_choose_call, message, error);
    if (!answer)
        return false;

    /* One invented id voids the answer: dropping it alone would pass off part of a plan as the whole. */
    json_object *ids = json_member(answer, "ids", json_type_array);
    for (size_t i = 0; i < json_object_array_length(ids); i++) {
        const Hit *hit = find_shown(shown, string_at(ids, i));
        if (!hit) {
            verdict->count = 0;
            return fail(error, SB_ERROR_INVALID, "the LLM chose a tool that it was not offered");
        }
        choose_once(verdict, (size_t)(hit - candidates));
    }
    verdict->question = verdict->count == 0 ? sentence(json_string(answer, "question")) : NULL;
    verdict->missing = sentence(json_string(answer, "missing"));
    return true;
}

void llm_verdict_clear(LlmVerdict *verdict) {
    g_free(verdict->question);
    g_free(verdict->missing);
}
