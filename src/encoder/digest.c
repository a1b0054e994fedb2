#include "encoder/digest.h"

#include "base/hash.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdint.h>
#include <string.h>

enum { DIGEST_LENGTH = 64, READ_SIZE = 1 << 16 };

#ifdef HAVE_STAT_TIMESPEC /* macOS's names, which are older than POSIX's */
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static char *note_path(const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    char name[HASH_SIZE];
    hash_text(absolute, name);
    return g_build_filename(g_get_user_cache_dir(), "switchboard", "digests", name, NULL);
}

/* Text that changes whenever the file is written or replaced. */
static char *identify(const char *path, GError **error) {
    struct stat s;
    if (stat(path, &s) != 0) {
        fail(error, SB_ERROR_NOT_FOUND, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    if (!S_ISREG(s.st_mode)) {
        fail(error, SB_ERROR_INVALID, "%s is not a file", path);
        return NULL;
    }
    return g_strdup_printf("%ju %jd %jd.%ld %jd.%ld ", (uintmax_t)s.st_ino, (intmax_t)s.st_size,
                           (intmax_t)s.st_mtim.tv_sec, s.st_mtim.tv_nsec, (intmax_t)s.st_ctim.tv_sec,
                           s.st_ctim.tv_nsec);
}

static char *read_note(const char *path, const char *identity) {
    g_autofree char *where = note_path(path);
    g_autofree char *note = NULL;
    if (!g_file_get_contents(where, &note, NULL, NULL) || !g_str_has_prefix(note, identity))
        return NULL;
    const char *digest = note + strlen(identity);
    return strlen(digest) == DIGEST_LENGTH ? g_strdup(digest) : NULL;
}

/* A cache that cannot be written costs only time, so failure is ignored. */
static void write_note(const char *path, const char *identity, const char *digest) {
    g_autofree char *where = note_path(path);
    g_autofree char *folder = g_path_get_dirname(where);
    g_autofree char *note = g_strconcat(identity, digest, NULL);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        g_file_set_contents_full(where, note, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

static char *hash_file(const char *path, GError **error) {
    g_autoptr(FILE) file = fopen(path, "rbe");
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree guchar *buffer = g_malloc(READ_SIZE);
    while (file && !feof(file) && !ferror(file))
        g_checksum_update(checksum, buffer, (gssize)fread(buffer, 1, READ_SIZE, file));
    if (!file || ferror(file)) {
        fail(error, SB_ERROR_FAILED, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    return g_strdup(g_checksum_get_string(checksum));
}

char *digest_file(const char *path, GError **error) {
    g_autofree char *identity = identify(path, error);
    if (!identity)
        return NULL;
    char *digest = read_note(path, identity);
    if (digest)
        return digest;
    digest = hash_file(path, error);
    if (digest)
        write_note(path, identity, digest);
    return digest;
}

bool digest_is_known(const char *path) {
    g_autofree char *identity = identify(path, NULL);
    g_autofree char *digest = identity ? read_note(path, identity) : NULL;
    return digest;
}

void digest_remember(const char *path, const char *digest) {
    g_autofree char *identity = identify(path, NULL);
    if (identity)
        write_note(path, identity, digest);
}

void digest_forget(const char *path) {
    g_autofree char *where = note_path(path);
    g_unlink(where);
}
