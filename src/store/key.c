#include "store/key.h"

#include "base/log.h"
#include "base/text.h"
#include "store/files.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_KEY_FILE_BYTES = 4096 };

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

bool key_load_matching(StoreKey *self, const char *path, const char *check, const char *what,
                       GError **error) {
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    if (exists && !load(self, path, error))
        return false;
    if (exists && g_str_equal(self->check, check))
        return true;
    g_set_error(error, STORE_ERROR, STORE_ERROR_KEY,
                "the sealing key %s is %s; put the key that sealed this %s there, or name its file in "
                "SWITCHBOARD_KEY_FILE",
                path, exists ? "the wrong one" : "missing", what);
    return false;
}
