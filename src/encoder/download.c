#include "encoder/download.h"

#include "base/http_client.h"
#include "base/log.h"
#include "encoder/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <unistd.h>

#define STALL_SECONDS 60.0
#define LOCK_POLL_SECONDS 0.1
enum { BAR_WIDTH = 30, BAR_MIN_BYTES = 1 << 20, MAX_ERROR_BODY = 1 << 20, HTTP_PARTIAL_CONTENT = 206 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    const PinnedFile *file;
    const char *path; /* of the partial file */
    FILE *out;        /* in append mode */
    int64_t received;
    bool started, show_bar;
    int percent_shown;
    HttpRequest request;
    GError *error;
} Transfer;

static bool fail_to_write(const char *path, GError **error) {
    return fail(error, SB_ERROR_FAILED, "cannot write %s: %s", path, g_strerror(errno));
}

char *download_cache_folder(const PinnedModel *model) {
    g_autofree char *name = g_path_get_basename(model->repository);
    return g_strdup_printf("%s/switchboard/models/%s-%.12s", g_get_user_cache_dir(), name, model->revision);
}

bool download_verify_file(const PinnedFile *file, const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, file->name, NULL);
    GStatBuf status;
    if (g_stat(path, &status) != 0)
        return fail(error, SB_ERROR_NOT_FOUND, "cannot read %s: %s", path, g_strerror(errno));
    if (status.st_size != file->size)
        return fail(error, SB_ERROR_INVALID, "%s is %s: it has %jd bytes and should have %jd", path,
                    status.st_size < file->size ? "cut off" : "corrupt", (intmax_t)status.st_size,
                    (intmax_t)file->size);
    g_autofree char *digest = digest_file(path, error);
    return digest &&
           (g_str_equal(digest, file->sha256) ||
            fail(error, SB_ERROR_INVALID, "%s is corrupt: its SHA-256 is not the expected one", path));
}

bool download_verify(const PinnedModel *model, const char *folder, GError **error) {
    for (size_t i = 0; i < MODEL_FILE_COUNT; i++)
        if (!download_verify_file(&model->files[i], folder, error))
            return false;
    return true;
}

void download_distrust(const PinnedModel *model, const char *folder) {
    for (size_t i = 0; i < MODEL_FILE_COUNT; i++) {
        g_autofree char *path = g_build_filename(folder, model->files[i].name, NULL);
        digest_forget(path);
    }
}

static void draw_bar(Transfer *self) {
    int percent = (int)(self->received * 100 / self->file->size);
    if (!self->show_bar || percent == self->percent_shown)
        return;
    self->percent_shown = percent;
    g_autofree char *done = g_strnfill((gsize)percent * BAR_WIDTH / 100, '#');
    fprintf(stderr, "\r%s [%-*s] %3d%% of %.0f MB", self->file->name, BAR_WIDTH, done, percent,
            (double)self->file->size / 1e6);
}

static bool store(Transfer *self, int status, const char *data, size_t size, GError **error) {
    if (!self->started && status != HTTP_PARTIAL_CONTENT) { /* the server sends it from the start */
        self->received = 0;
        if (ftruncate(fileno(self->out), 0) != 0)
            return fail_to_write(self->path, error);
    }
    self->started = true;
    if ((int64_t)size > self->file->size - self->received)
        return fail(error, SB_ERROR_INVALID, "the server sent more than the file's %jd bytes",
                    (intmax_t)self->file->size);
    if (fwrite(data, 1, size, self->out) != size)
        return fail_to_write(self->path, error);
    self->received += (int64_t)size;
    return true;
}

static bool on_data(const HttpResponse *response, const char *data, size_t size, void *user) {
    Transfer *self = user;
    if (!store(self, response->status, data, size, &self->error))
        return false;
    self->request.deadline = deadline_in(STALL_SECONDS);
    draw_bar(self);
    return true;
}

static bool receive(Transfer *self, const char *url, Cancel *cancel, GError **error) {
    g_autofree char *range = g_strdup_printf("Range: bytes=%jd-", (intmax_t)self->received);
    self->request = (HttpRequest){
        .url = url,
        .headers = (const char *[]){self->received > 0 ? range : NULL, NULL},
        .deadline = deadline_in(STALL_SECONDS),
        .cancel = cancel,
        .max_body = MAX_ERROR_BODY,
        .follow_redirects = true,
        .on_data = on_data,
        .user = self,
    };
    g_autoptr(Http) http = http_new();
    g_auto(HttpResponse) response = {0};
    bool sent = http_send(http, &self->request, &response, error);
    if (self->percent_shown >= 0)
        fputc('\n', stderr);
    if (!sent) {
        g_clear_error(&self->error);
        return false;
    }
    if (self->error) {
        g_propagate_error(error, self->error);
        return false;
    }
    if (response.status / 100 != 2)
        return fail(error, SB_ERROR_UNAVAILABLE, "the server answered with status %d", response.status);
    return self->received == self->file->size ||
           fail(error, SB_ERROR_BROKEN, "it was cut off after %jd of %jd bytes", (intmax_t)self->received,
                (intmax_t)self->file->size);
}

/* Adds what `partial` lacks. `resumed` tells whether it held anything before. */
static bool complete(const PinnedFile *file, const char *url, const char *partial, bool progress,
                     Cancel *cancel, bool *resumed, GError **error) {
    g_autoptr(FILE) out = fopen(partial, "abe");
    struct stat status;
    if (!out || fstat(fileno(out), &status) != 0)
        return fail_to_write(partial, error);
    Transfer transfer = {
        .file = file,
        .path = partial,
        .out = out,
        .received = status.st_size,
        .show_bar = progress && file->size >= BAR_MIN_BYTES && isatty(STDERR_FILENO),
        .percent_shown = -1,
    };
    *resumed = transfer.received > 0;
    if (transfer.received < file->size && !receive(&transfer, url, cancel, error))
        return false;
    return (fflush(out) == 0 && fsync(fileno(out)) == 0) || fail_to_write(partial, error);
}

static bool fetch_file(const PinnedFile *file, const char *url, const char *path, bool progress,
                       Cancel *cancel, GError **error) {
    g_autofree char *partial = g_strconcat(path, ".part", NULL);
    /* A bad checksum after resuming may be the fault of the old part, so that earns a fresh start. */
    bool resumed = true;
    for (int attempt = 0; attempt < 2 && resumed; attempt++) {
        if (!complete(file, url, partial, progress, cancel, &resumed, error))
            return false;
        g_autofree char *digest = digest_file(partial, error);
        digest_forget(partial);
        if (!digest)
            return false;
        if (g_str_equal(digest, file->sha256)) {
            if (g_rename(partial, path) != 0)
                return fail_to_write(path, error);
            digest_remember(path, digest);
            return true;
        }
        g_unlink(partial);
    }
    return fail(error, SB_ERROR_INVALID, "it arrived corrupt: its SHA-256 is not the expected one");
}

static char *file_url(const PinnedModel *model, const PinnedFile *file) {
    const char *endpoint = g_getenv("HF_ENDPOINT");
    return g_build_path("/", endpoint && *endpoint ? endpoint : "https://huggingface.co", model->repository,
                        "resolve", model->revision, file->name, NULL);
}

/* The lock ends when the file is closed, or the process dies. */
static FILE *lock_folder(const char *folder, Cancel *cancel, GError **error) {
    g_autofree char *path = g_build_filename(folder, DOWNLOAD_LOCK_FILE, NULL);
    g_autoptr(FILE) lock = g_mkdir_with_parents(folder, 0755) == 0 ? fopen(path, "ae") : NULL;
    for (bool told = false; !lock || flock(fileno(lock), LOCK_EX | LOCK_NB) != 0; told = true) {
        if (!lock || errno != EWOULDBLOCK) {
            fail_to_write(folder, error);
            return NULL;
        }
        if (!told)
            log_info("waiting for another process that is downloading the model");
        if (!cancel_sleep(cancel, deadline_in(LOCK_POLL_SECONDS))) {
            fail(error, SB_ERROR_CANCELLED, "the download was cancelled");
            return NULL;
        }
    }
    return g_steal_pointer(&lock);
}

bool download_model(const PinnedModel *model, const char *folder, bool progress, Cancel *cancel,
                    GError **error) {
    if (download_verify(model, folder, NULL))
        return true;
    g_autoptr(FILE) lock = lock_folder(folder, cancel, error);
    if (!lock)
        return false;
    for (size_t i = 0; i < MODEL_FILE_COUNT; i++) {
        const PinnedFile *file = &model->files[i];
        g_autoptr(GError) problem = NULL;
        if (download_verify_file(file, folder, &problem))
            continue;
        if (!error_is(problem, SB_ERROR_NOT_FOUND))
            log_warn("%s; downloading it again", problem->message);
        if (file->size >= BAR_MIN_BYTES)
            log_info("downloading %s (%.0f MB) to %s", model->repository, (double)file->size / 1e6, folder);
        g_autofree char *url = file_url(model, file);
        g_autofree char *path = g_build_filename(folder, file->name, NULL);
        if (!fetch_file(file, url, path, progress, cancel, error)) {
            g_prefix_error(error, "downloading %s of %s: ", file->name, model->repository);
            return false;
        }
    }
    return true;
}
