#include "frontdoor/llm_choice.h"

#include "frontdoor/llm_prompt.h"

#include <string.h>

#define TIMEOUT_SECONDS 8

/* A NUL inside the string would make a longer name read as an offered one. */
static const Preset *preset_in(json_object *answer, const Menu *menu) {
    json_object *name = json_member(answer, "preset", json_type_string);
    const char *text = json_object_get_string(name);
    return strlen(text) == (size_t)json_object_get_string_len(name) ? menu_offered(menu, text) : NULL;
}

const Preset *llm_choose_preset(LlmCache *clients, const LlmSettings *settings, const Menu *menu,
                                const RouteRequest *route, char **reason, GError **error) {
    g_autofree char *system = prompt_system(menu->table, menu->has_list);
    g_autofree char *schema = prompt_schema(menu->table);
    g_autofree char *user = prompt_user(menu, route->earlier_directives, route->request);
    LlmCall call = {.system = system,
                    .user = user,
                    .tool = PROMPT_TOOL,
                    .description = PROMPT_TOOL_DESCRIPTION,
                    .schema = schema,
                    .deadline = deadline_in(TIMEOUT_SECONDS),
                    .cancel = route->cancel};
    LlmOptions options = {settings->anthropic, settings->base_url, settings->model, settings->api_key};
    g_autoptr(Llm) llm = llm_cache_get(clients, &options);
    g_autoptr(json_object) answer = llm_call(llm, &call, error);
    if (!answer)
        return NULL;
    const Preset *preset = preset_in(answer, menu);
    if (preset)
        *reason = g_strdup(json_string(answer, "reason"));
    else
        fail(error, SB_ERROR_INVALID, "the LLM chose a preset that this requester is not offered");
    return preset;
}
