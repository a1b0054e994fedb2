#include "encoder/download.h"

#include "base/address.h"
#include "base/backoff.h"
#include "base/http_client.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "encoder/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/file.h>
#include <unistd.h>

#define STALL_SECONDS 60.0
#define LOCK_POLL_SECONDS 0.1
#define RETRY_BACKOFF ((Backoff){1, 8})
#define LONGEST_PAUSE_SECONDS 310 /* the hub counts requests over five minutes */
enum { MAX_RETRIES = 5 };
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

/* An empty variable counts as unset. */
static const char *variable(const char *name) {
    return text_is_blank(g_getenv(name)) ? NULL : g_getenv(name);
}

/* The words that the hub's own library takes for yes. */
static bool is_offline(void) {
    g_autofree char *value =
        g_ascii_strdown(variable("HF_HUB_OFFLINE") ? variable("HF_HUB_OFFLINE") : "", -1);
    return g_strv_contains(NAMES("1", "on", "yes", "true"), g_strstrip(value));
}

/* NULL if there is no token, or if it would cross a network in the clear. */
static char *authorization_for(const char *url) {
    g_autofree char *token = g_strdup(variable("HF_TOKEN"));
    g_autoptr(GUri) uri = url_parse(url);
    bool private =
        uri && (g_str_equal(g_uri_get_scheme(uri), "https") || address_is_loopback(g_uri_get_host(uri)));
    return token && private && !strpbrk(g_strstrip(token), "\r\n")
               ? g_strconcat("Authorization: Bearer ", token, NULL)
               : NULL;
}

static bool send_request(Transfer *self, const char *url, const char *authorization, Cancel *cancel,
                         HttpResponse *response, GError **error) {
    g_autofree char *range = g_strdup_printf("Range: bytes=%jd-", (intmax_t)self->received);
    const char *headers[] = {range, authorization, NULL};
    self->request = (HttpRequest){
        .url = url,
        .headers = headers + (self->received == 0),
        .deadline = deadline_in(STALL_SECONDS),
        .cancel = cancel,
        .max_body = MAX_ERROR_BODY,
        .follow_redirects = true,
        .on_data = on_data,
        .user = self,
    };
    g_autoptr(Http) http = http_new();
    return http_send(http, &self->request, response, error);
}

/* Only a 2xx reaches on_data, so nothing has been written when a request is sent again. */
static bool send_until_served(Transfer *self, const char *url, Cancel *cancel, HttpResponse *response,
                              GError **error) {
    g_autofree char *authorization = authorization_for(url);
    for (guint retries = 0;; retries++) {
        if (!send_request(self, url, authorization, cancel, response, error))
            return false;
        int status = response->status;
        double asked = http_retry_after(response);
        double pause = asked >= 0 ? asked : backoff_seconds(RETRY_BACKOFF, retries);
        if (authorization && (status == 401 || status == 403)) {
            log_warn("HF_TOKEN was refused; trying without it, since the model is public");
            g_clear_pointer(&authorization, g_free);
        } else if ((status == 408 || status == 429) && retries < MAX_RETRIES &&
                   pause <= LONGEST_PAUSE_SECONDS) {
            log_info("the model's server answered %d; trying again in %.0f s%s", status, pause,
                     status == 429 && !authorization ? " (HF_TOKEN raises the hub's limit)" : "");
            if (!cancel_sleep(cancel, deadline_in(pause)))
                return fail(error, SB_ERROR_CANCELLED, "the download was cancelled");
        } else {
            return true;
        }
        http_response_clear(response);
        *response = (HttpResponse){0};
    }
}

static bool receive(Transfer *self, const char *url, Cancel *cancel, GError **error) {
    if (is_offline())
        return fail(
            error, SB_ERROR_UNAVAILABLE,
            "HF_HUB_OFFLINE forbids it; unset that, or fetch the model elsewhere and name its folder in "
            "SWITCHBOARD_MODEL_DIR");
    g_auto(HttpResponse) response = {0};
    bool sent = send_until_served(self, url, cancel, &response, error);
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
    const char *endpoint = variable("HF_ENDPOINT");
    return g_build_path("/", endpoint ? endpoint : "https://huggingface.co", model->repository, "resolve",
                        model->revision, file->name, NULL);
}

static char *hub_cache_folder(void) {
    if (variable("HF_HUB_CACHE"))
        return g_strdup(variable("HF_HUB_CACHE"));
    return variable("HF_HOME") ? g_build_filename(variable("HF_HOME"), "hub", NULL)
                               : g_build_filename(g_get_user_cache_dir(), "huggingface", "hub", NULL);
}

/* The hub's own cache is what HF_HUB_OFFLINE tells programs to use. The copy stands as the partial file, and
 * so is checked like any download. */
static void copy_from_hub_cache(const PinnedModel *model, const PinnedFile *file, const char *path) {
    g_autofree char *cache = hub_cache_folder();
    g_autoptr(GString) name = g_string_new(model->repository);
    g_string_replace(name, "/", "--", 0);
    g_autofree char *source =
        g_strdup_printf("%s/models--%s/snapshots/%s/%s", cache, name->str, model->revision, file->name);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(source, FALSE, NULL);
    g_autofree char *partial = g_strconcat(path, ".part", NULL);
    if (mapped && (int64_t)g_mapped_file_get_length(mapped) == file->size)
        g_file_set_contents(partial, g_mapped_file_get_contents(mapped), file->size, NULL);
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
        if (file->size >= BAR_MIN_BYTES && !is_offline())
            log_info("downloading %s (%.0f MB) to %s", model->repository, (double)file->size / 1e6, folder);
        g_autofree char *url = file_url(model, file);
        g_autofree char *path = g_build_filename(folder, file->name, NULL);
        copy_from_hub_cache(model, file, path);
        if (!fetch_file(file, url, path, progress, cancel, error)) {
            g_prefix_error(error, "downloading %s of %s: ", file->name, model->repository);
            return false;
        }
    }
    return true;
}
