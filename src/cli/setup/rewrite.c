#include "cli/setup/rewrite.h"

#include "base/sync.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ATTEMPTS 5
#define STALE_LOCK_SECONDS 10

static char *resolve(const char *path) {
    g_autofree char *real = realpath(path, NULL);
    return g_strdup(real ? real : path);
}

static bool fail_on(GError **error, const char *path) {
    return fail(error, SB_ERROR_FAILED, "%s cannot be written: %s", path, g_strerror(errno));
}

bool rewrite_is_possible(const char *path, GError **error) {
    g_autofree char *real = resolve(path);
    g_autofree char *folder = g_path_get_dirname(real);
    struct stat status;
    if (stat(real, &status) == 0 && !(status.st_mode & (S_IWUSR | S_IWGRP)))
        return fail(error, SB_ERROR_FORBIDDEN, "%s is read-only", path);
    return (access(folder, W_OK) == 0 && (access(real, W_OK) == 0 || errno == ENOENT)) ||
           fail_on(error, path);
}

GString *rewrite_read(const char *path, GError **error) {
    g_autofree char *text = NULL;
    size_t size = 0;
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_get_contents(path, &text, &size, error))
        return NULL;
    return g_string_new_len(text, (gssize)size);
}

/* Claude Code and Cline make a folder of this name while they write. */
static void await_host(const char *path) {
    g_autofree char *lock = g_strconcat(path, ".lock", NULL);
    Deadline deadline = deadline_in(STALE_LOCK_SECONDS);
    for (struct stat status; stat(lock, &status) == 0 && S_ISDIR(status.st_mode) &&
                             time(NULL) - status.st_mtime < STALE_LOCK_SECONDS && !deadline_passed(deadline);)
        g_usleep(G_USEC_PER_SEC / 20);
}

static bool write_draft(const char *draft, const char *real, const GString *text, GError **error) {
    struct stat status;
    g_unlink(draft);
    if (!g_file_set_contents_full(draft, text->str, (gssize)text->len, G_FILE_SET_CONTENTS_DURABLE, 0600,
                                  error))
        return false;
    if (stat(real, &status) != 0)
        return true;
    /* Only root can give a file away, and only root needs to. */
    bool owned = chown(draft, status.st_uid, status.st_gid) == 0 || status.st_uid == geteuid();
    return (owned && chmod(draft, status.st_mode & 07777) == 0) || fail_on(error, real);
}

/* Sets `settled` unless the file changed under it. */
static bool attempt(const char *real, const char *draft, RewriteFunc change, void *data, bool *settled,
                    GError **error) {
    g_autoptr(GString) before = rewrite_read(real, error);
    g_autoptr(GString) after = before ? g_string_new_len(before->str, (gssize)before->len) : NULL;
    if (!after || !change(after, data, error))
        return false;
    *settled = g_string_equal(before, after);
    if (*settled)
        return true;
    if (!rewrite_is_possible(real, error) || !write_draft(draft, real, after, error))
        return false;
    g_autoptr(GString) now = rewrite_read(real, error);
    *settled = now && g_string_equal(before, now);
    return now && (!*settled || g_rename(draft, real) == 0 || fail_on(error, real));
}

bool rewrite_file(const char *path, RewriteFunc change, void *data, GError **error) {
    g_autofree char *real = resolve(path);
    g_autofree char *draft = g_strconcat(real, ".switchboard-draft", NULL);
    bool settled = false, worked = true;
    for (int i = 0; worked && !settled && i < ATTEMPTS; i++) {
        await_host(path);
        worked = attempt(real, draft, change, data, &settled, error);
    }
    g_unlink(draft);
    return worked && (settled || fail(error, SB_ERROR_CONFLICT,
                                      "%s keeps changing; quit its host, and try again", path));
}
