/* Any text gives a config or an error that names a line. */
#include "fuzz/fuzz.h"

#include "config/config.h"
#include "config/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    /* The first byte chooses the syntax. */
    const char *path = size && *data == '#'   ? "/fuzz/f.yaml"
                       : size && *data == '[' ? "/fuzz/f.toml"
                                              : "/fuzz/f.json";
    g_autoptr(Config) config = config_parse(path, (const char *)data, size, &error);
    if (!config) {
        g_assert_true(g_pattern_match_simple("/fuzz/f.*:*: ?*", error->message));
        return 0;
    }
    for (guint i = 0; i < config->servers->len; i++) {
        const ServerSpec *spec = config->servers->pdata[i];
        g_assert_true(spec->disabled || spec->problem || !spec->argv != !spec->url);
        g_free(secrets_safe_target(spec));
    }
    return 0;
}
