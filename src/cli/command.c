#include "cli/command.h"

#include <string.h>

static void split_rest(Invocation *self, GStrv words) {
    for (size_t i = 1; strstr(self->command->arguments, " -- ") && words[i]; i++) {
        if (!g_str_equal(words[i], "--"))
            continue;
        self->rest = g_strdupv(words + i + 1);
        for (; words[i]; i++)
            g_clear_pointer(&words[i], g_free);
        return;
    }
}

static GOptionContext *new_context(Invocation *self, const GOptionEntry *options) {
    const GOptionEntry common[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &self->config_path,
         "A config file, or a host's own (default ~/.config/switchboard/config.json)", "FILE"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &self->state_dir,
         "Where the store is kept (default ~/.local/state/switchboard)", "DIR"},
        {"store", 0, 0, G_OPTION_ARG_FILENAME, &self->store_url,
         "Use PostgreSQL instead of SQLite (default $SWITCHBOARD_STORE)", "postgresql://..."},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->args, NULL, NULL},
        G_OPTION_ENTRY_NULL,
    };
    const GOptionEntry json[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &self->json, "Print JSON", NULL},
                                 G_OPTION_ENTRY_NULL};
    GOptionContext *context = g_option_context_new(self->command->arguments);
    g_option_context_set_summary(context, self->command->summary);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    if (self->command->prints)
        g_option_context_add_main_entries(context, json, NULL);
    g_option_context_add_main_entries(context, common, NULL);
    return context;
}

bool invocation_parse(Invocation *self, const GOptionEntry *options, int min_args, int max_args,
                      GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "switchboard");
    g_strv_builder_addv(builder, (const char **)self->words);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    split_rest(self, words);

    g_autofree char *name = g_strconcat("switchboard ", self->command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = new_context(self, options);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &words, &cause))
        return fail(error, SB_ERROR_USAGE, "%s", cause->message);

    if (!self->args)
        self->args = g_new0(char *, 1);
    int count = (int)g_strv_length(self->args);
    if (count < min_args || count > max_args)
        return fail(error, SB_ERROR_USAGE, "too %s arguments", count < min_args ? "few" : "many");
    for (int i = 0; i < count; i++)
        if (!g_utf8_validate(self->args[i], -1, NULL))
            return fail(error, SB_ERROR_USAGE, "argument %d is not UTF-8 text", i + 1);
    if (!self->state_dir)
        self->state_dir = g_build_filename(g_get_user_state_dir(), "switchboard", NULL);
    if (!self->store_url && !text_is_blank(g_getenv("SWITCHBOARD_STORE")))
        self->store_url = g_strdup(g_getenv("SWITCHBOARD_STORE"));
    return true;
}

void invocation_clear(Invocation *self) {
    g_strfreev(self->args);
    g_strfreev(self->rest);
    g_free(self->config_path);
    g_free(self->state_dir);
    g_free(self->store_url);
}

ServiceOptions invocation_service_options(const Invocation *self) {
    return (ServiceOptions){.config_path = self->config_path,
                            .store = {.state_dir = self->state_dir, .url = self->store_url},
                            .progress = true};
}

Service *invocation_service_for(const Invocation *self, const Caller *caller, GError **error) {
    ServiceOptions options = invocation_service_options(self);
    options.only = caller;
    return service_open(&options, error);
}

bool option_check_seconds(const char *option, double seconds, GError **error) {
    return (seconds > 0 && seconds <= 86400) ||
           fail(error, SB_ERROR_USAGE, "%s must be above 0 and at most a day", option);
}

Store *invocation_store(const Invocation *self, GError **error) {
    ServiceOptions options = invocation_service_options(self);
    return store_open(&options.store, error);
}

Store *invocation_existing_store(const Invocation *self, GError **error) {
    StoreOptions options = invocation_service_options(self).store;
    options.must_exist = true;
    return store_open(&options, error);
}
