/* caller_options.h: the options by which a local command says who is calling, and what they allow. */
#pragma once
#include <glib.h>

typedef struct {
    char *user, *channel;
    gboolean allow_destructive, allow_pii;
} CallerOptions;

static inline void caller_options_clear(CallerOptions *self) {
    g_free(self->user);
    g_free(self->channel);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallerOptions, caller_options_clear)

// clang-format off
#define CALLER_OPTION_ENTRIES(options)                                                                   \
    {"user", 0, 0, G_OPTION_ARG_STRING, &(options).user, "Also see this user's servers", "USER"},        \
    {"channel", 0, 0, G_OPTION_ARG_STRING, &(options).channel, "Also see this channel's servers", "CHANNEL"}
#define FLAG_OPTION_ENTRIES(options)                                                                     \
    {"allow-destructive", 0, 0, G_OPTION_ARG_NONE, &(options).allow_destructive,                         \
     "Allow tools that delete, overwrite or run code", NULL},                                            \
    {"allow-pii", 0, 0, G_OPTION_ARG_NONE, &(options).allow_pii, "Allow tools for personal data", NULL}
// clang-format on
