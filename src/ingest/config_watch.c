#include "ingest/config_watch.h"

#include "base/log.h"
#include "base/text.h"

#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* Metadata counts whole seconds, so a file as young as this may change without it showing. */
#define YOUNG_SECONDS 2

/* Sets `hash`, and says whether it differs from what that held. */
static bool renew(char hash[HASH_SIZE], const void *data, size_t size) {
    char next[HASH_SIZE];
    hash_bytes(data, size, next);
    bool changed = !g_str_equal(hash, next);
    g_strlcpy(hash, next, HASH_SIZE);
    return changed;
}

static bool may_have_changed(ConfigWatch *self) {
    struct stat file;
    if (stat(self->path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    gint64 stamp[] = {(gint64)file.st_dev, (gint64)file.st_ino, file.st_size, file.st_mtime, file.st_ctime};
    return renew(self->stamp, stamp, sizeof stamp) || time(NULL) - file.st_ctime <= YOUNG_SECONDS;
}

/* A young file counts as changed once more when it comes of age, which covers an edit within the same second.
 */
static bool rules_have_changed(ConfigWatch *self, const Config *current) {
    g_autoptr(GString) stamps = g_string_new(NULL);
    for (guint i = 0; i < current->rule_files->len; i++) {
        const char *path = current->rule_files->pdata[i];
        struct stat file;
        if (g_strcmp0(path, current->path) != 0 && stat(path, &file) == 0)
            g_string_append_printf(stamps, "%s %ju %jd %jd %d\n", path, (uintmax_t)file.st_ino,
                                   (intmax_t)file.st_size, (intmax_t)file.st_ctime,
                                   time(NULL) - file.st_ctime <= YOUNG_SECONDS);
    }
    return renew(self->rules, stamps->str, stamps->len);
}

static void log_new_warnings(const Config *config, const Config *current) {
    for (guint i = 0; i < config->warnings->len; i++)
        if (!g_ptr_array_find_with_equal_func(current->warnings, config->warnings->pdata[i], g_str_equal,
                                              NULL))
            log_warn("%s", (const char *)config->warnings->pdata[i]);
}

Config *config_watch_check(ConfigWatch *self, const Config *current) {
    g_autoptr(GError) broken = g_steal_pointer(&self->broken);
    g_autofree char *text = NULL;
    size_t size = 0;
    /* The first reading covers an edit made during start-up, and is no news otherwise. */
    bool first = !*self->contents && current->path;
    bool new_rules = rules_have_changed(self, current);
    bool read = (may_have_changed(self) || new_rules) && g_file_get_contents(self->path, &text, &size, NULL);
    bool edited = read && renew(self->contents, text, size);
    if (!edited && !(read && new_rules)) {
        if (broken)
            log_warn("%s; the last good config stays in use", broken->message);
        return NULL;
    }
    if (text_is_blank(text + text_bom_size(text)))
        return NULL;
    Config *config = config_parse(self->path, text, size, &self->broken);
    if (config && edited && !first)
        log_info("reloaded %s", self->path);
    if (config)
        log_new_warnings(config, current);
    return config;
}

void config_watch_clear(ConfigWatch *self) {
    g_clear_error(&self->broken);
}
