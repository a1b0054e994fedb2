#include "cli/setup/journal.h"

#include "base/log.h"
#include "cli/setup/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static char *journal_path(const Journal *self) {
    return g_build_filename(self->folder, "journal.json", NULL);
}

static bool take_lock(Journal *self, GError **error) {
    if (g_mkdir_with_parents(self->folder, 0700) == 0)
        self->lock = open(self->folder, O_RDONLY | O_CLOEXEC);
    if (self->lock < 0)
        return fail(error, SB_ERROR_FAILED, "%s: %s", self->folder, g_strerror(errno));
    if (flock(self->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        log_info("waiting for another setup to end");
        flock(self->lock, LOCK_EX);
    }
    return true;
}

Journal *journal_open(const char *state_dir, bool only_read, GError **error) {
    g_autofree char *state = g_canonicalize_filename(state_dir, NULL);
    g_autoptr(Journal) self = g_new(Journal, 1);
    *self = (Journal){g_build_filename(state, "setup", NULL), g_ptr_array_new_with_free_func(g_free), -1};
    g_autofree char *path = journal_path(self);
    g_autoptr(GString) text = only_read || take_lock(self, error) ? rewrite_read(path, error) : NULL;
    Span steps = {0};
    if (!text)
        return NULL;
    if (text->len && !span_parse(text->str, text->len, &steps, error)) {
        g_prefix_error(error,
                       "%s is damaged; delete it, and restore hosts' files from their backups: ", path);
        return NULL;
    }
    for (SpanIter it = span_iter(steps); span_next(&it);)
        g_ptr_array_add(self->steps, span_dup(it.value));
    return g_steal_pointer(&self);
}

void journal_close(Journal *self) {
    if (self->lock >= 0)
        close(self->lock);
    g_ptr_array_unref(self->steps);
    g_free(self->folder);
    g_free(self);
}

bool journal_save(const Journal *self, GError **error) {
    g_autoptr(GString) text = g_string_new("[");
    for (guint i = 0; i < self->steps->len; i++)
        g_string_append_printf(text, "%s\n%s", i ? "," : "", (char *)self->steps->pdata[i]);
    g_autofree char *path = journal_path(self);
    return g_file_set_contents_full(path, g_string_append(text, "\n]\n")->str, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                    error);
}

void journal_note(Journal *self, const char *step) {
    if (!g_ptr_array_find_with_equal_func(self->steps, step, g_str_equal, NULL))
        g_ptr_array_add(self->steps, g_strdup(step));
}

bool journal_add(Journal *self, const char *step, GError **error) {
    journal_note(self, step);
    return journal_save(self, error);
}

bool journal_remove(Journal *self, guint index, GError **error) {
    g_ptr_array_remove_index(self->steps, index);
    return journal_save(self, error);
}

bool journal_has(const Journal *self, const char *key, const char *text) {
    for (guint i = 0; i < self->steps->len; i++)
        if (span_is_string(span_get(span_of(self->steps->pdata[i]), key), text))
            return true;
    return false;
}
