#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool files_fail(GError **error, const char *verb, const char *path) {
    g_set_error(error, STORE_ERROR, STORE_ERROR_FAILED, "cannot %s %s: %s", verb, path, g_strerror(errno));
    return false;
}

bool files_make_folder(const char *path, GError **error) {
    return g_mkdir_with_parents(path, 0700) == 0 || files_fail(error, "create the folder", path);
}

bool files_create(const char *path, GError **error) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST || files_fail(error, "create", path);
    close(fd);
    return true;
}

void files_sync_parent(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    int fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

bool files_move(const char *from, const char *to, GError **error) {
    if (rename(from, to) != 0)
        return files_fail(error, "write", to);
    files_sync_parent(to);
    return true;
}

TempFile temp_file_beside(const char *path, GError **error) {
    g_autofree char *temp = g_strconcat(path, ".partial-XXXXXX", NULL);
    int fd = g_mkstemp_full(temp, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        files_fail(error, "write", path);
        return NULL;
    }
    close(fd);
    return g_steal_pointer(&temp);
}

void temp_file_remove(TempFile path) {
    unlink(path);
    g_free(path);
}

char *files_dated_name(const char *path, const char *label) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%Y%m%dT%H%M%S.%fZ");
    return g_strdup_printf("%s.%s-%s", path, label, date);
}
