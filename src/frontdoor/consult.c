#include "frontdoor/consult.h"

#include "frontdoor/prompt.h"
#include "model/llm.h"

#include <string.h>

#define TIMEOUT_SECONDS 8

struct Consultant {
    pthread_mutex_t lock;
    Llm *llm; /* for the settings last seen; or NULL */
};

Consultant *consultant_new(void) {
    Consultant *self = g_new0(Consultant, 1);
    pthread_mutex_init(&self->lock, NULL);
    return self;
}

void consultant_free(Consultant *self) {
    g_clear_pointer(&self->llm, llm_unref);
    pthread_mutex_destroy(&self->lock);
    g_free(self);
}

static Llm *client_for(Consultant *self, const LlmSettings *settings) {
    LlmOptions options = {settings->anthropic, settings->base_url, settings->model, settings->api_key};
    LOCK(&self->lock);
    if (!self->llm || !llm_has_options(self->llm, &options)) {
        g_clear_pointer(&self->llm, llm_unref);
        self->llm = llm_new(&options);
    }
    return llm_ref(self->llm);
}

/* A NUL inside the string would make a longer name read as an offered one. */
static const Preset *preset_in(json_object *answer, const Menu *menu) {
    json_object *name = json_member(answer, "preset", json_type_string);
    const char *text = json_object_get_string(name);
    return strlen(text) == (size_t)json_object_get_string_len(name) ? menu_offered(menu, text) : NULL;
}

const Preset *consultant_ask(Consultant *self, const LlmSettings *settings, const Menu *menu,
                             const Inquiry *inquiry, char **reason, GError **error) {
    g_autofree char *system = prompt_system(menu->table, menu->has_list);
    g_autofree char *schema = prompt_schema(menu->table);
    g_autofree char *user = prompt_user(menu, inquiry->earlier_directives, inquiry->request);
    LlmCall call = {.system = system,
                    .user = user,
                    .tool = PROMPT_TOOL,
                    .description = PROMPT_TOOL_DESCRIPTION,
                    .schema = schema,
                    .deadline = deadline_in(TIMEOUT_SECONDS),
                    .cancel = inquiry->cancel};
    g_autoptr(Llm) llm = client_for(self, settings);
    g_autoptr(json_object) answer = llm_call(llm, &call, NULL, error);
    if (!answer)
        return NULL;
    const Preset *preset = preset_in(answer, menu);
    if (preset)
        *reason = g_strdup(json_string(answer, "reason"));
    else
        fail(error, SB_ERROR_INVALID, "the LLM chose a preset that this requester is not offered");
    return preset;
}
