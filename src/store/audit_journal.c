#include "store/audit_journal.h"

#include "base/log.h"
#include "base/sync.h"
#include "base/text.h"
#include "store/files.h"
#include "store/private.h"
#include "store/tables/audit_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGE_BYTES = 1 << 20 }; /* a file is delivered in one transaction, which others wait for */

struct AuditJournal {
    char *folder;
    pthread_mutex_t lock; /* guards what follows */
    int fd;               /* -1 until there is something to append */
    size_t size;
};

/* The SQLite file moves with its folder, so its journals are not named after the path. */
static char *folder_of(const Store *store) {
    return store->engine == &sqlite_engine
               ? g_build_filename(store->state_dir, "audit", NULL)
               : g_strdup_printf("%s/audit-%s", store->state_dir, store->location_hash);
}

AuditJournal *audit_journal_new(Store *store) {
    AuditJournal *self = g_new(AuditJournal, 1);
    *self = (AuditJournal){folder_of(store), PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    return self;
}

void audit_journal_free(AuditJournal *self) {
    audit_journal_release(self);
    g_free(self->folder);
    g_free(self);
}

/* A child that is being started shares the descriptor for a moment, so closing alone may not unlock. */
static void release_locked(AuditJournal *self) {
    if (self->fd < 0)
        return;
    flock(self->fd, LOCK_UN);
    close(self->fd);
    self->fd = -1;
    self->size = 0;
}

static bool open_locked(AuditJournal *self, GError **error) {
    while (self->fd < 0) {
        g_autofree char *path =
            g_strdup_printf("%s/%" G_GINT64_FORMAT "-XXXXXX.jsonl", self->folder, g_get_real_time());
        if (!files_make_folder(self->folder, error))
            return false;
        self->fd = g_mkstemp_full(path, O_WRONLY | O_APPEND | O_CLOEXEC, 0600);
        if (self->fd < 0)
            return files_fail(error, "create a file in", self->folder);
        /* Until it is locked, a deliverer may take it for a released one. */
        struct stat file;
        bool held = flock(self->fd, LOCK_EX | LOCK_NB) == 0;
        bool broken = !held && errno != EWOULDBLOCK && !files_fail(error, "lock", path);
        if (!held || fstat(self->fd, &file) != 0 || !file.st_nlink)
            release_locked(self);
        if (broken) {
            unlink(path);
            return false;
        }
    }
    return true;
}

bool audit_journal_append(AuditJournal *self, const GString *line, GError **error) {
    LOCK(&self->lock);
    if (!open_locked(self, error))
        return false;
    for (size_t done = 0; done < line->len;) {
        ssize_t written = write(self->fd, line->str + done, line->len - done);
        if (written < 0 && errno != EINTR) {
            files_fail(error, "write in", self->folder);
            if (done)
                release_locked(self); /* nothing may follow half a line */
            return false;
        }
        done += MAX(written, 0);
    }
    self->size += line->len;
    return true;
}

void audit_journal_release(AuditJournal *self) {
    LOCK(&self->lock);
    release_locked(self);
}

void audit_journal_sync(AuditJournal *self) {
    int copy = -1; /* so that calls do not wait for the disk */
    {
        LOCK(&self->lock);
        if (self->fd >= 0)
            copy = fcntl(self->fd, F_DUPFD_CLOEXEC, 0);
        if (self->size >= LARGE_BYTES)
            release_locked(self);
    }
    if (copy >= 0) {
        fsync(copy);
        close(copy);
    }
}

/* Their paths, oldest first. */
static GStrv list_files(const Store *store) {
    g_autofree char *folder = folder_of(store);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    GPtrArray *paths = g_ptr_array_new();
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_suffix(name, ".jsonl"))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    GStrv list = list_finish(paths);
    list_sort(list);
    return list;
}

static bool store_lines(Store *store, const char *path, int fd, int wait_ms, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);
    if (!file || !g_mapped_file_get_length(file))
        return file != NULL;
    g_autoptr(Sql) sql = store_write_within(store, wait_ms);
    guint damaged = sql_ok(sql) ? audit_log_add_lines(sql, g_mapped_file_get_contents(file),
                                                      g_mapped_file_get_length(file))
                                : 0;
    if (damaged) {
        g_autofree char *details = g_strdup_printf("{\"lines\":%u}", damaged);
        g_autofree char *name = g_path_get_basename(path);
        audit_log_add(sql, &(AuditRecord){.action = "audit.damaged", .details = details, .id = name});
        log_warn("%u lines of %s are no audit records, and are skipped", damaged, path);
    }
    return sql_finish(sql, error);
}

static bool deliver_file(Store *store, const char *path, JournalChoice choice, int wait_ms, GError **error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || files_fail(error, "read", path);
    bool released = flock(fd, LOCK_EX | LOCK_NB) == 0;
    bool done = (!released && choice == JOURNALS_RELEASED) || store_lines(store, path, fd, wait_ms, error);
    if (done && released)
        unlink(path);
    if (!done)
        fsync(fd); /* it may be here for long */
    close(fd);
    return done;
}

bool audit_journals_deliver(Store *store, JournalChoice choice, int wait_ms, GError **error) {
    g_auto(GStrv) paths = list_files(store);
    for (char **path = paths; *path; path++)
        if (!deliver_file(store, *path, choice, wait_ms, error))
            return false;
    return true;
}

gint64 audit_journals_size(const Store *store) {
    g_auto(GStrv) paths = list_files(store);
    gint64 size = 0;
    struct stat file;
    for (char **path = paths; *path; path++)
        size += stat(*path, &file) == 0 ? file.st_size : 0;
    return size;
}
