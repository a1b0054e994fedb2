#include "store/key.h"

#include "base/log.h"
#include "base/text.h"
#include "store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_KEY_FILE_BYTES = 4096 };

void key_clear(StoreKey *self) {
    sodium_memzero(self, sizeof *self);
}

char *key_next_path(const char *path) {
    return g_strconcat(path, ".next", NULL);
}

char *key_retired_path(const char *path, const char *check) {
    g_autofree char *id = g_strcanon(g_strndup(check, KEY_ID_CHARS), G_CSET_a_2_z G_CSET_DIGITS, '_');
    return g_strconcat(path, ".retired-", id, NULL);
}

void key_derive(const StoreKey *self, const char *purpose, guint8 secret[STORE_SECRET_SIZE]) {
    crypto_generichash(secret, STORE_SECRET_SIZE, (const guint8 *)purpose, strlen(purpose), self->master,
                       sizeof self->master);
}

static bool parse(StoreKey *self, const char *text, size_t size) {
    size_t bom = text_bom_size(text);
    size_t bytes = 0;
    if (sodium_hex2bin(self->master, sizeof self->master, text + bom, size - bom, " \t\r\n", &bytes, NULL) !=
            0 ||
        bytes != sizeof self->master)
        return false;
    key_derive(self, "sealing", self->sealing);
    guint8 witness[STORE_SECRET_SIZE];
    key_derive(self, "check", witness);
    hash_bytes(witness, sizeof witness, self->check);
    return true;
}

static bool load(StoreKey *self, const char *path, GError **error) {
    struct stat file;
    g_autofree char *text = NULL;
    size_t size = 0;
    const char *problem = NULL;
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        problem = g_strerror(errno);
    else if (!S_ISREG(file.st_mode) || file.st_size > MAX_KEY_FILE_BYTES ||
             !g_file_get_contents(path, &text, &size, NULL) || !parse(self, text, size))
        problem = "it must be a file of 64 hexadecimal digits";
    else if (file.st_mode & S_IRWXO)
        log_warn("other users can read the sealing key; run: chmod 600 %s", path);
    if (text)
        sodium_memzero(text, size);
    if (problem)
        g_set_error(error, STORE_ERROR, STORE_ERROR_KEY, "cannot read the sealing key %s: %s", path, problem);
    return !problem;
}

static bool create(const char *path, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(TempFile) temp = files_make_folder(folder, error) ? temp_file_beside(path, error) : NULL;
    if (!temp)
        return false;
    guint8 key[STORE_SECRET_SIZE];
    char hex[2 * sizeof key + 1];
    randombytes_buf(key, sizeof key);
    sodium_bin2hex(hex, sizeof hex, key, sizeof key);
    hex[sizeof hex - 1] = '\n';
    if (!g_file_set_contents_full(temp, hex, sizeof hex, G_FILE_SET_CONTENTS_DURABLE, 0600, error))
        return false;
    /* Unlike rename, link never replaces a key that another process has just made. */
    if (link(temp, path) != 0 && errno != EEXIST)
        return files_fail(error, "create the sealing key", path);
    files_sync_parent(path);
    return true;
}

bool key_load_or_create(StoreKey *self, const char *path, GError **error) {
    return (g_file_test(path, G_FILE_TEST_EXISTS) || create(path, error)) && load(self, path, error);
}

static bool holds(StoreKey *self, const char *path, const char *check, GError **error) {
    return g_file_test(path, G_FILE_TEST_EXISTS) && load(self, path, error) &&
           g_str_equal(self->check, check);
}

bool key_load_matching(StoreKey *self, const char *path, const char *check, const char *what,
                       GError **error) {
    g_autofree char *next = key_next_path(path);
    g_autofree char *retired = key_retired_path(path, check);
    g_autoptr(GError) unreadable = NULL;
    /* In the order that a key moves in, so that it is found although another process is moving it. */
    if (holds(self, next, check, NULL) || holds(self, path, check, &unreadable) ||
        holds(self, retired, check, NULL))
        return true;
    if (unreadable) {
        g_propagate_error(error, g_steal_pointer(&unreadable));
        return false;
    }
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    g_set_error(error, STORE_ERROR, STORE_ERROR_KEY,
                "the sealing key %s is %s; put the key that sealed this %s there, or name its file in "
                "SWITCHBOARD_KEY_FILE",
                path, exists ? "the wrong one" : "missing", what);
    return false;
}

/* There is a key at `path` throughout, and the one that it replaces has its new name first. */
static bool promote(const char *path, const char *next, GError **error) {
    g_auto(StoreKey) old = {0};
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        if (!load(&old, path, error))
            return false;
        g_autofree char *retired = key_retired_path(path, old.check);
        if (linkat(AT_FDCWD, path, AT_FDCWD, retired, AT_SYMLINK_FOLLOW) != 0 && errno != EEXIST)
            return files_fail(error, "keep the old key as", retired);
        files_sync_parent(path);
    }
    return files_move(next, path, error);
}

void key_settle_files(const char *path, const char *check) {
    g_autofree char *next = key_next_path(path);
    g_autofree char *retired = key_retired_path(path, check);
    g_auto(StoreKey) key = {0};
    if (!holds(&key, next, check, NULL)) {
        if (g_file_test(retired, G_FILE_TEST_EXISTS) && !holds(&key, path, check, NULL))
            log_warn("the store is sealed with a key that has been retired; run `switchboard key rotate`");
        return;
    }
    /* Under a lock, or a slow process could move the next rotation's key into place before its time. */
    g_autofree char *folder = g_path_get_dirname(path);
    int lock = open(folder, O_RDONLY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    g_autoptr(GError) error = NULL;
    if (holds(&key, next, check, NULL) && !holds(&key, path, check, NULL) && !promote(path, next, &error))
        log_warn("the store's key is in %s, and belongs in %s: %s", next, path, error->message);
    else if (holds(&key, next, check, NULL))
        unlink(next); /* a second copy */
    if (lock >= 0)
        close(lock);
}
